// A compiled operator's host side as plain data: what it takes, what memory it
// needs, and which kernels it launches with which parameters.

#ifndef KGEN_RUNTIME_PLAN_H
#define KGEN_RUNTIME_PLAN_H

#include "KGen/Runtime/ElementType.h"
#include "KGen/Runtime/Size.h"
#include <optional>
#include <string>
#include <variant>
#include <vector>

namespace kgen {

using Shape = llvm::SmallVector<int64_t, 4>;

/// The bytes of a dense tensor. Fails on a negative size and on overflow.
llvm::Expected<int64_t> getByteSize(ElementType type,
                                    llvm::ArrayRef<int64_t> shape);

/// A tensor, or a scalar passed by value.
struct TensorSpec {
  std::string name;
  ElementType type;
  std::vector<Size> shape;
  /// Only an input can be a scalar. Its shape is empty.
  bool isScalar = false;
  /// For an output that is updated in place: the input whose memory it shares.
  std::optional<unsigned> updates = std::nullopt;
  /// In elements, one for each dimension; none if it is dense and row-major.
  std::vector<Size> strides = {};
  /// Whether it starts at a multiple of 16 bytes, or just of its element's.
  bool isAligned = true;

  /// Both fail, naming the tensor, if a size is negative or the bytes overflow.
  llvm::Expected<Shape> getShape(llvm::ArrayRef<int64_t> axes) const;
  llvm::Expected<int64_t> getByteSize(llvm::ArrayRef<int64_t> axes) const;
};

struct Signature {
  /// The axes whose values each run gives, in this order.
  std::vector<std::string> dynamicAxes;
  /// Tensors and scalars, in the order of the arguments.
  std::vector<TensorSpec> inputs;
  std::vector<TensorSpec> outputs;

  std::optional<unsigned> findInput(llvm::StringRef name) const;
};

/// Names one of a plan's tensors or scalars. As a kernel's parameter, it is the
/// tensor's address or the scalar's bits.
struct Operand {
  enum class Kind : uint8_t { Input, Output, Workspace };
  Kind kind;
  /// The position in the list that `kind` names.
  unsigned index;
};

/// What makes a TMA descriptor an im2col one. Each list has an entry for each
/// dimension but the outermost and the innermost.
struct PixelBox {
  /// How far the first and last pixels lie from the image's own.
  Shape lowerCorner, upperCorner;
  Shape steps;
};

/// A TMA descriptor of a whole tensor, passed by value.
struct TensorMapParameter {
  Operand tensor;
  /// One size for each of the tensor's dimensions, outermost first.
  Shape box;
  /// A width in bytes: 0, 32, 64 or 128.
  unsigned swizzle = 0;
  /// Another shape of the same elements to describe, or none.
  std::vector<Size> view = {};
  /// With this, the box's outermost size counts pixels.
  std::optional<PixelBox> pixels = {};
  /// In elements, for the shape that is described; none if that is dense.
  std::vector<Size> strides = {};
};

/// A `Size` is passed as an i64.
using Parameter = std::variant<Operand, Size, TensorMapParameter>;

/// Grids and blocks have one dimension.
struct Grid {
  /// A launch of no blocks is skipped.
  int64_t blocks = 1;
  int64_t threads = 1;
  /// How many consecutive blocks form a cluster.
  int64_t cluster = 1;
  /// Dynamic shared memory for each block.
  int64_t sharedBytes = 0;
  /// All blocks run at once, so they may wait for each other and for the host.
  /// On the emulator too, such a launch returns before the kernel has ended.
  bool isCooperative = false;
  /// Its blocks may start before the stream's previous kernel has finished,
  /// and wait for that by themselves.
  bool startsEarly = false;
};

struct Launch {
  std::string kernel;
  Grid grid;
  /// Without the block's number and count, which the CPU device appends.
  std::vector<Parameter> parameters;
};

struct Plan {
  Signature signature;
  /// The tensors that live between launches.
  std::vector<TensorSpec> workspace;
  /// They run in this order.
  std::vector<Launch> launches;

  const TensorSpec &getSpec(Operand operand) const;
};

} // namespace kgen

#endif // KGEN_RUNTIME_PLAN_H
