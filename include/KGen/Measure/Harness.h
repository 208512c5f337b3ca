// Runs a program in memory that shows where it must not have written.

#ifndef KGEN_MEASURE_HARNESS_H
#define KGEN_MEASURE_HARNESS_H

#include "KGen/Compiler/Program.h"
#include "KGen/Measure/HostTensor.h"

namespace kgen {

/// Device memory with a margin of known bytes at each end.
class GuardedBuffer {
public:
  static llvm::Expected<GuardedBuffer> allocate(Device &device, int64_t bytes,
                                                uint8_t guard);

  Address getAddress() const;
  int64_t getSize() const;

  /// Fails with `ErrorKind::Wrong` if a margin of the buffer, which is known to
  /// users as `name`, has changed.
  llvm::Error checkGuards(Device &device, const llvm::Twine &name) const;

private:
  Buffer buffer;
  uint8_t guard = 0;
};

/// The arguments and results of one run, on a device.
struct Operands {
  /// `values` are in the order of the signature.
  static llvm::Expected<Operands> create(Device &device,
                                         const Signature &signature,
                                         llvm::ArrayRef<int64_t> axes,
                                         llvm::ArrayRef<TensorView> values);

  /// Queues the undoing of any updates in place.
  llvm::Error restore(Device &device) const;

  /// A scalar's buffer is unused. An input that is updated in place keeps its
  /// first values here, and runs work on its output's buffer.
  std::vector<GuardedBuffer> inputs, outputs;
  /// Each such input's position, and its output's.
  std::vector<std::pair<size_t, size_t>> updates;
  /// As in `Bindings`.
  std::vector<uint64_t> arguments;
  std::vector<Address> results;
};

/// A loaded program with its workspace, at one size of its dynamic axes.
class Executable {
public:
  static llvm::Expected<Executable> load(const mlir::kgen::Program &program,
                                         Device &device,
                                         llvm::ArrayRef<int64_t> axes = {});
  static llvm::Expected<Executable> create(Plan plan,
                                           std::unique_ptr<Code> code,
                                           Device &device,
                                           llvm::ArrayRef<int64_t> axes = {});

  llvm::Expected<Operands>
  createOperands(llvm::ArrayRef<TensorView> inputs) const;

  /// Queues one run on the device's stream.
  llvm::Error launch(const Operands &operands) const;

  /// Runs once and returns the outputs.
  llvm::Expected<std::vector<HostTensor>> run(llvm::ArrayRef<TensorView> inputs,
                                              Device::Seconds timeout) const;

  /// Like `run`, but fails with `ErrorKind::Wrong` if the program leaves an
  /// output's element unwritten, changes an input or writes into a margin.
  /// It takes a second run to be sure that an element is unwritten; without
  /// `mayRepeat`, that is left to whoever compares the values.
  llvm::Expected<std::vector<HostTensor>>
  runWatched(llvm::ArrayRef<TensorView> inputs, Device::Seconds timeout,
             bool mayRepeat = true) const;

private:
  Executable() = default;

  llvm::Expected<std::vector<HostTensor>>
  runPoisoned(const Operands &operands, uint8_t poison,
              Device::Seconds timeout) const;
  llvm::Error checkSurroundings(const Operands &operands,
                                llvm::ArrayRef<TensorView> inputs) const;

  Device *device = nullptr;
  Plan plan;
  std::unique_ptr<Code> code;
  std::vector<int64_t> axes;
  GuardedBuffer workspace;
};

} // namespace kgen

#endif // KGEN_MEASURE_HARNESS_H
