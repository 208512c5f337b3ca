// A custom accelerator, as its target file describes it: memories on the chip,
// and C functions that multiply tiles in them and move tiles to and from them.

#ifndef KGEN_TARGET_ACCELERATOR_H
#define KGEN_TARGET_ACCELERATOR_H

#include "KGen/Runtime/ElementType.h"
#include "KGen/Target/Target.h"
#include "llvm/ADT/SmallVector.h"
#include "llvm/Support/Error.h"

#include <array>
#include <vector>

namespace mlir::kgen::accel {

using ::kgen::ElementType;

/// The dimensions and the operands of `c[m,n] += a[m,k] * b[k,n]`.
enum Dim : uint8_t { M, N, K };
enum Role : uint8_t { A, B, C };
constexpr std::array<Role, 3> kRoles = {A, B, C};

/// A number for the rows, and one for the columns.
using Extents = std::array<int64_t, 2>;
/// A number for each `Dim`.
using ProductShape = std::array<int64_t, 3>;

struct ChipMemory {
  std::string name;
  int64_t bytes = 0;
  /// The address of its first byte.
  int64_t base = 0;
  /// Of every address and row stride in it, in bytes.
  int64_t alignment = 1;
};

/// How an accumulator gets its first value.
enum class Start : uint8_t { Flag, Clear, Load };

struct MatrixIntrinsic {
  struct Operand {
    ElementType type = ElementType::Float32;
    std::string memory;
    bool isTransposed = false;
  };

  /// The dimensions along the rows and the columns of an operand's tile.
  std::array<Dim, 2> getDims(Role role) const;
  Extents getTile(Role role) const;

  std::string name;
  ProductShape shape = {};
  std::array<Operand, 3> operands;
  Start start = Start::Flag;
  /// Without strides, the rows of a tile lie end to end.
  bool takesStrides = false;
};

enum class Direction : uint8_t { Load, Store };

/// Moves rows of contiguous elements between the host and the chip.
struct DmaIntrinsic {
  /// The most that one call moves, in elements and as it lies on the chip.
  Extents getReach(ElementType element) const;

  std::string name;
  std::vector<std::string> memories;
  /// Without one it moves bytes, which its columns then count.
  std::optional<ElementType> type;
  /// Of the host's address and row stride, in bytes.
  int64_t alignment = 1;
  /// The most rows and columns, as they lie on the host.
  Extents most = {};
  /// Without extents, every call moves just `most`.
  bool takesExtents = false;
  bool fills = false;
  bool transposes = false;
};

struct ClearIntrinsic {
  std::string name;
  std::vector<std::string> memories;
};

/// An intrinsic as C sees it. It returns nothing.
struct Prototype {
  /// The one parameter that is a pointer. The others are `int64_t`.
  static constexpr llvm::StringLiteral kPointer = "host";

  llvm::StringRef name;
  /// Where the target file names it, such as `load[1].name`.
  std::string field;
  llvm::SmallVector<llvm::StringRef, 8> parameters;
  bool writesHost = false;
};

struct Accelerator {
  /// These three give null if there is none.
  const ChipMemory *findMemory(llvm::StringRef memory) const;
  const MatrixIntrinsic *findMatrix(llvm::StringRef intrinsic) const;
  const ClearIntrinsic *findClear(llvm::StringRef memory) const;

  llvm::ArrayRef<DmaIntrinsic> getDmas(Direction direction) const {
    return direction == Direction::Load ? loads : stores;
  }

  /// Those that can fill or empty any part of `memory` with such elements.
  llvm::SmallVector<const DmaIntrinsic *> findDmas(Direction direction,
                                                   const ChipMemory &memory,
                                                   ElementType type) const;

  /// What the extents of an operand's buffer must be multiples of for some
  /// intrinsic to move all of it, or nothing if none can.
  std::optional<Extents> findUnit(const MatrixIntrinsic &matrix, Role role,
                                  Direction direction) const;

  /// The same for all of an operand's transfers, and its tiles.
  Extents getUnit(const MatrixIntrinsic &matrix, Role role) const;

  /// The least block of a product in which each operand is whole units.
  ProductShape getLeastBlock(const MatrixIntrinsic &matrix) const;

  /// Where the operands of a block lie.
  struct Layout {
    std::array<int64_t, 3> addresses = {};
    /// A memory that is too small for them, and the bytes that it would need.
    const ChipMemory *tooSmall = nullptr;
    double needed = 0;
  };
  Layout layOut(const MatrixIntrinsic &matrix, const ProductShape &block) const;

  std::vector<Prototype> getPrototypes() const;

  /// What the host's tensors must start at a multiple of, in bytes.
  int64_t getHostAlignment() const;

  std::string name;
  std::vector<ChipMemory> memories;
  std::vector<MatrixIntrinsic> matrices;
  std::vector<DmaIntrinsic> loads, stores;
  std::vector<ClearIntrinsic> clears;
  /// Told of each tensor before and after a product. Either may be empty.
  std::string map, unmap;
};

/// Starts the name of each kernel that calls intrinsics.
constexpr llvm::StringLiteral kProductPrefix = "kgen_product_";

/// Reads a target file. One that is accepted can run each of its matrix
/// intrinsics at any shape; an error names the field at fault.
llvm::Expected<Accelerator> loadAccelerator(llvm::StringRef path);

/// The built-in target of that name, or else that of the file at that path.
llvm::Expected<Target> findTargetOrFile(llvm::StringRef name);

} // namespace mlir::kgen::accel

#endif // KGEN_TARGET_ACCELERATOR_H
