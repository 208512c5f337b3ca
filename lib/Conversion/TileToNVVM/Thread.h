// One GPU thread's view of a kernel, while its code is emitted.

#ifndef KGEN_CONVERSION_TILETONVVM_THREAD_H
#define KGEN_CONVERSION_TILETONVVM_THREAD_H

#include "KGen/Conversion/KernelFunction.h"
#include "KGen/Dialect/KGen/Utils/Integer.h"
#include "KGen/Dialect/Tile/Analysis/Progression.h"
#include "KGen/Dialect/Tile/IR/TileTypes.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include <map>

namespace mlir::kgen::tile {

/// The scalars that a thread holds of a tile, in its layout's order.
using Registers = SmallVector<Value>;

/// The register of an element, as one number for each dimension.
using RegisterIndex = llvm::SmallDenseMap<StringAttr, int64_t>;

RegisterIndex splitRegister(LayoutAttr layout, int64_t number);

/// Ignores the dimensions that `layout` lacks, so it also broadcasts.
int64_t joinRegister(LayoutAttr layout, const RegisterIndex &index);

class Thread {
public:
  /// Starts at the entry of `function`, which runs on blocks of `threads`.
  Thread(LLVM::LLVMFuncOp function, int64_t threads, int64_t teamBlocks);

  ImplicitLocOpBuilder builder;
  ProgressionAnalysis progressions;
  DenseMap<Value, Memory> memories;
  /// The vectors that overlapping loads have read, by their places.
  std::map<std::vector<int64_t>, Value> loaded;

  /// How many threads share each tile, and the barrier at which they meet.
  int64_t teamSize;
  Value teamBarrier;
  /// How many blocks of a cluster those threads fill.
  int64_t teamBlocks;
  bool hasMetCluster = false;

  Integer i32(int64_t constant) { return {builder, constant, 32}; }
  Integer wrap(Value value) { return {builder, value}; }
  Integer getId() { return wrap(id); }
  /// The number that layouts know this thread by.
  Integer getTeamId() { return wrap(teamId); }
  Integer getLane() { return getId() % kWarpSize; }
  /// The warp's number, which ptxas knows to be the same in all its lanes.
  Integer getWarp();

  const Registers &get(Value tile) const { return registers.at(tile); }
  Value get(Value tile, const RegisterIndex &index) const {
    return get(tile)[joinRegister(getLayout(tile.getType()), index)];
  }
  Integer getScalar(Value scalar) { return wrap(get(scalar).front()); }
  void set(Value tile, Registers values) {
    registers[tile] = std::move(values);
  }

  /// The registers of several tiles one after another, and back.
  SmallVector<Value> flatten(ValueRange tiles) const;
  void unflatten(ValueRange tiles, ValueRange values);

  /// This thread's part of its positions along a dimension.
  Integer getPosition(ArrayRef<Digit> digits) {
    return getPosition(digits, getTeamId());
  }
  Integer getPosition(ArrayRef<Digit> digits, Integer otherId);

  /// Joins scalars into a vector, converting floats in pairs where it can.
  Value pack(ArrayRef<Value> elements);

  /// A bf16 element of a vector as f32, in one instruction where ptxas would
  /// take two; null for any other value.
  Value widenPacked(Value element);
  /// The element that each of its results came from.
  DenseMap<Value, Value> widened;

  void when(Value condition, function_ref<void()> body);
  Registers choose(Value condition, TypeRange types,
                   function_ref<Registers()> ifTrue,
                   function_ref<Registers()> ifFalse);
  /// Makes `builder` insert ahead of all the kernel's work.
  void moveToEntry() { builder.setInsertionPointAfterValue(shared); }
  /// Waits at a named barrier until `threads` threads have reached it.
  void sync(Value barrier, int64_t threads);
  void syncTeam();

  /// Gives an offset into the block's shared memory.
  int64_t allocateShared(int64_t bytes, int64_t alignment);
  int64_t getSharedBytes() const { return sharedBytes; }
  Value getSharedPointer(Value offset);
  Value getSharedPointer(int64_t offset) {
    return getSharedPointer(i32(offset));
  }

  /// A variable of this thread's, which starts as 0.
  Value createCounter();

  /// The parameter that describes `memory` to TMA, in boxes of `lines` lines
  /// that run along its dimension `outer`, or else follow `walk`.
  Value getTensorMap(Value memory, int64_t outer, int64_t lines,
                     int64_t lineBytes = SharedType::kLineBytes,
                     PixelWalkAttr walk = {});

private:
  LLVM::LLVMFuncOp function;
  Value id;
  Value teamId;
  Value warp;
  Value shared;
  int64_t sharedBytes = 0;
  DenseMap<Value, Registers> registers;
  DenseMap<std::pair<Attribute, Attribute>, Value> tensorMaps;
};

/// The name of the one array that all of a kernel's shared memory is cut from.
constexpr StringLiteral kSharedMemoryName = "shared_memory";

} // namespace mlir::kgen::tile

#endif // KGEN_CONVERSION_TILETONVVM_THREAD_H
