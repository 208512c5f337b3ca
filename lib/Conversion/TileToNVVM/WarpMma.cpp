// Products by mma.sync. See "Matrix Fragments for mma.m16n8k16" in the PTX
// manual: a thread holds two rows of each slab, one column of each eight, and
// four terms of each step. Which ones they are, only the layouts know.

#include "KGen/Dialect/KGen/IR/KernelOps.h"
#include "Operands.h"
#include "WordPacker.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace mlir::kgen;
using namespace mlir::kgen::tile;

static int64_t countHeld(Value tile, StringAttr dim) {
  return countRegisters(getLayout(tile.getType()).lookup(dim).getDigits());
}

static Registers multiply(ValueRange lhs, ValueRange rhs, ValueRange sums,
                          FloatType type, ImplicitLocOpBuilder &builder) {
  auto retype = [&](ValueRange words) {
    return llvm::map_to_vector(words, [&](Value word) -> Value {
      return type.isBF16() ? word
                           : LLVM::BitcastOp::create(
                                 builder, VectorType::get(2, type), word);
    });
  };
  NVVM::MMATypes ptxType =
      type.isBF16() ? NVVM::MMATypes::bf16 : NVVM::MMATypes::f16;
  Value product = NVVM::MmaOp::create(
      builder,
      LLVM::LLVMStructType::getLiteral(builder.getContext(),
                                       llvm::to_vector(sums.getTypes())),
      retype(lhs), retype(rhs), sums, {16, 8, 16}, std::nullopt, std::nullopt,
      std::array{ptxType, ptxType},
      std::array{NVVM::MMALayout::row, NVVM::MMALayout::col});
  return llvm::map_to_vector(llvm::seq<int64_t>(4), [&](int64_t at) -> Value {
    return LLVM::ExtractValueOp::create(builder, product, at);
  });
}

void tile::addProduct(Registers &sums, LayoutAttr layout, DimRegister row,
                      DimRegister column, ValueRange lhs, ValueRange rhs,
                      FloatType type, ImplicitLocOpBuilder &builder) {
  auto getSum = [&](int64_t at) -> Value & {
    return sums[joinRegister(layout, {{row.first, row.second + at / 2},
                                      {column.first, column.second + at % 2}})];
  };
  for (auto [at, sum] : llvm::enumerate(
           multiply(lhs, rhs, {getSum(0), getSum(1), getSum(2), getSum(3)},
                    type, builder)))
    getSum(static_cast<int64_t>(at)) = sum;
}

void tile::lower(WarpMmaOp mma, Thread &thread) {
  StringAttr rows = mma.getRowsAttr(), columns = mma.getColumnsAttr(),
             summed = mma.getSummedAttr();
  Value lhs = mma.getLhs(), rhs = mma.getRhs();
  auto type = cast<FloatType>(getElementTypeOrSelf(lhs));
  WordPacker packer(thread, type);
  auto getWord = [&](Value tile, StringAttr dim, int64_t line, int64_t term) {
    return packer.pack(thread.get(tile, {{dim, line}, {summed, term}}),
                       thread.get(tile, {{dim, line}, {summed, term + 1}}));
  };

  Registers sums = thread.get(mma.getAccumulator());
  for (int64_t term = 0; term < countHeld(lhs, summed); term += 4) {
    SmallVector<Registers> eights;
    for (int64_t column : llvm::seq(countHeld(rhs, columns)))
      eights.push_back({getWord(rhs, columns, column, term),
                        getWord(rhs, columns, column, term + 2)});
    for (int64_t row = 0; row < countHeld(lhs, rows); row += 2) {
      Registers slab;
      for (int64_t word : llvm::seq(4))
        slab.push_back(getWord(lhs, rows, row + word % 2, term + word / 2 * 2));
      for (int64_t eight : llvm::seq(std::ssize(eights)))
        addProduct(sums, getLayout(mma.getType()), {rows, row},
                   {columns, 2 * eight}, slab, eights[eight], type,
                   thread.builder);
    }
  }
  thread.set(mma, std::move(sums));
}

void tile::lower(RepeatOp repeat, Thread &thread) {
  LayoutAttr layout = getLayout(repeat.getType());
  LayoutAttr coarse = getLayout(repeat.getSource().getType());
  Registers copies;
  for (int64_t number : llvm::seq(layout.countRegisters())) {
    RegisterIndex index = splitRegister(layout, number);
    for (SpreadAttr spread : coarse.getSpreads())
      index[spread.getDim()] /= countHeld(repeat, spread.getDim()) /
                                countRegisters(spread.getDigits());
    copies.push_back(thread.get(repeat.getSource(), index));
  }
  thread.set(repeat, std::move(copies));
}

namespace {

/// The matrices of one block's warps, one after another in shared memory.
class Partials {
public:
  Partials(AddPartialsOp add, Thread &thread);

  void write();
  /// The sums of the elements that thread `id` of the team holds of the result.
  Registers read(Integer id);

private:
  Value getPointer(LayoutAttr layout, Integer id, int64_t number,
                   Integer matrix);

  AddPartialsOp add;
  Thread &thread;
  SmallVector<StringAttr> dims;
  /// The digit that counts this block's matrices.
  Digit warps = Digit::threads(1, 1);
  int64_t lineBytes, matrixBytes, start;
};

} // namespace

constexpr int64_t kFloatBytes = 4;

Partials::Partials(AddPartialsOp add, Thread &thread)
    : add(add), thread(thread), dims(getTileDims(add.getType())) {
  // Padding puts the four columns that a warp writes at once in other banks.
  constexpr int64_t kPadding = 4;
  for (SpreadAttr spread : getLayout(add.getPartials().getType()).getSpreads())
    if (!llvm::is_contained(dims, spread.getDim()))
      warps = spread.getDigits().front();
  warps.size /= thread.teamBlocks;
  lineBytes = (getTileSize(add.getType(), dims[1]) + kPadding) * kFloatBytes;
  matrixBytes = getTileSize(add.getType(), dims[0]) * lineBytes;
  start = thread.allocateShared(warps.size * matrixBytes, kFloatBytes);
}

Value Partials::getPointer(LayoutAttr layout, Integer id, int64_t number,
                           Integer matrix) {
  Integer offset = matrix * matrixBytes;
  int64_t distance = start;
  RegisterIndex index = splitRegister(layout, number);
  for (auto [dim, bytes] :
       llvm::zip(dims, std::array{lineBytes, kFloatBytes})) {
    ArrayRef<Digit> digits = layout.lookup(dim).getDigits();
    offset = offset + thread.getPosition(digits, id) * bytes;
    distance += getPosition(digits, 0, index[dim]) * bytes;
  }
  return thread.getSharedPointer(offset + distance);
}

void Partials::write() {
  Value partials = add.getPartials();
  Integer matrix = thread.getPosition(warps);
  for (auto [number, value] : llvm::enumerate(thread.get(partials)))
    LLVM::StoreOp::create(thread.builder, value,
                          getPointer(getLayout(partials.getType()),
                                     thread.getId(),
                                     static_cast<int64_t>(number), matrix));
}

static Value addUp(ArrayRef<Value> terms, ImplicitLocOpBuilder &builder) {
  if (terms.size() == 1)
    return terms.front();
  Value first = addUp(terms.take_front(terms.size() / 2), builder);
  return arith::AddFOp::create(
      builder, first, addUp(terms.drop_front(terms.size() / 2), builder));
}

Registers Partials::read(Integer id) {
  LayoutAttr layout = getLayout(add.getType());
  Registers sums;
  for (int64_t number : llvm::seq(layout.countRegisters())) {
    Registers terms;
    for (int64_t matrix : llvm::seq(warps.size))
      terms.push_back(LLVM::LoadOp::create(
          thread.builder, thread.builder.getF32Type(),
          getPointer(layout, id, number, thread.i32(matrix))));
    sums.push_back(addUp(terms, thread.builder));
  }
  return sums;
}

/// In a cluster, each block adds up its own warps for every other.
void tile::lower(AddPartialsOp add, Thread &thread) {
  int64_t threads = thread.teamSize / thread.teamBlocks;
  Partials partials(add, thread);
  partials.write();
  thread.sync(thread.i32(0), threads);
  SmallVector<Registers> shares;
  for (int64_t rank : llvm::seq(thread.teamBlocks))
    shares.push_back(partials.read(thread.getId() + rank * threads));
  // The next iteration would overwrite what slower warps have yet to read.
  if (add->getParentOfType<scf::ForOp>())
    thread.sync(thread.i32(0), threads);
  if (thread.teamBlocks > 1)
    shares = scatterInCluster(shares, thread);

  Registers sums;
  for (size_t number : llvm::seq(shares.front().size()))
    sums.push_back(
        addUp(llvm::map_to_vector(
                  shares, [&](const Registers &each) { return each[number]; }),
              thread.builder));
  thread.set(add, std::move(sums));
}
