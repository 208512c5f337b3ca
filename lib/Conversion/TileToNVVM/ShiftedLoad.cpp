// A run that may start anywhere is read as the aligned vectors that cover it,
// and shifted into place.
//
//   memory   |. . . x x x x x|x x x x x x x x|x x x . . . . .|
//   run            |x x x x x x x x|x x x x x x x x|
//
// There are no branches, so all of a tile's loads are in flight at once. A
// vector outside the tensor is replaced by one inside, and masks clear whatever
// is not in the row.

#include "KGen/Conversion/Bits.h"
#include "Operands.h"
#include "RaggedRow.h"
#include "Widths.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace mlir::kgen;
using namespace mlir::kgen::tile;
using arith::CmpIPredicate;

namespace {

class ShiftedLoad {
public:
  ShiftedLoad(LoadOp load, StringAttr dim, int64_t run, Thread &thread);

  void emit();

private:
  void loadTail();
  void appendVector(Integer number, SmallVectorImpl<Integer> &words);
  SmallVector<Integer> loadRun(Integer offset);
  void clearOutside(MutableArrayRef<Integer> words, const RegisterIndex &index);

  LoadOp load;
  StringAttr dim;
  int64_t run;
  Thread &thread;
  ImplicitLocOpBuilder &builder;
  const Memory &memory;
  Span span;
  Type element;
  int64_t elementBytes, perVector;
  /// Offsets that wrap are outside the tensor, where any address will do.
  unsigned offsetBits;
  Integer total;
  /// The words of the tensor's last vector, as far as it is only partly there.
  SmallVector<Integer> tail;
};

} // namespace

ShiftedLoad::ShiftedLoad(LoadOp load, StringAttr dim, int64_t run,
                         Thread &thread)
    : load(load), dim(dim), run(run), thread(thread), builder(thread.builder),
      memory(thread.memories.at(load.getMemory())),
      span(builder, memory, load.getMemory().getType()),
      element(getBitsType(getElementTypeOrSelf(load.getType()))),
      elementBytes(element.getIntOrFloatBitWidth() / 8),
      perVector(kVectorBytes / elementBytes), total(span.length) {
  offsetBits =
      getConstantIntValue(Value(total)).value_or(INT64_MAX) <= INT32_MAX / 2
          ? 32
          : 64;
  total = total.to(offsetBits);
}

void ShiftedLoad::loadTail() {
  Integer count = total % perVector;
  for (int64_t lane : llvm::seq(perVector - 1)) {
    Integer exists = count > lane;
    if (matchPattern(Value(exists), m_Zero()))
      break;
    Value address =
        LLVM::GEPOp::create(builder, span.start.getType(), element, span.start,
                            Value(total - count + lane));
    Value bits = vector::ExtractOp::create(
        builder, loadIf(exists, VectorType::get(1, element), address, thread),
        0);
    int64_t byte = lane * elementBytes % kWordBytes;
    if (byte == 0)
      tail.push_back(thread.i32(0));
    tail.back() =
        tail.back() | thread.wrap(builder.createOrFold<arith::ExtUIOp>(
                          builder.getI32Type(), bits)) *
                          (int64_t{1} << 8 * byte);
  }
}

void ShiftedLoad::appendVector(Integer number,
                               SmallVectorImpl<Integer> &words) {
  auto type = VectorType::get(kVectorWords, builder.getI32Type());
  Integer whole = total / perVector;
  Value address =
      LLVM::GEPOp::create(builder, span.start.getType(), type, span.start,
                          Value(number.apply<arith::MinUIOp>(whole - 1)));
  Value vector = loadIf(whole > 0, type, address, thread);
  Integer isTail = number.equals(whole);
  for (int64_t at : llvm::seq(kVectorWords)) {
    Integer word = thread.wrap(vector::ExtractOp::create(builder, vector, at));
    words.push_back(at < std::ssize(tail) ? isTail.select(tail[at], word)
                                          : word);
  }
}

/// LLVM drops the steps of the shift that a partial alignment makes needless.
SmallVector<Integer> ShiftedLoad::loadRun(Integer offset) {
  SmallVector<Integer> words;
  Integer first = offset.apply<arith::ShRSIOp>(llvm::Log2_64(perVector));
  for (int64_t number : llvm::seq(run / perVector + 1))
    appendVector(first + number, words);

  Integer byte = (offset % perVector).to(kWordBits) * elementBytes;
  for (int64_t skipped : {2, 1}) {
    Integer stays = (byte & skipped * kWordBytes).equals(0);
    for (int64_t at : llvm::seq(std::ssize(words) - skipped))
      words[at] = stays.select(words[at], words[at + skipped]);
    words.pop_back_n(skipped);
  }
  Integer bit = byte % kWordBytes * 8;
  for (size_t at : llvm::seq(words.size() - 1))
    words[at] = thread.wrap(LLVM::FshrOp::create(
        builder, builder.getI32Type(), words[at + 1], words[at], bit));
  words.pop_back();
  return words;
}

void ShiftedLoad::clearOutside(MutableArrayRef<Integer> words,
                               const RegisterIndex &index) {
  auto getSubscript = [&](size_t position) {
    return thread.wrap(thread.get(load.getSubscripts()[position], index));
  };
  size_t last = memory.sizes.size() - 1;
  Integer row = thread.i32(-1);
  for (size_t position : llvm::seq(last))
    if (!load.getInBounds()[position])
      row = getSubscript(position)
                .compare(CmpIPredicate::ult, memory.sizes[position])
                .select(row, 0);

  Integer column = getSubscript(last);
  auto getBitsBefore = [&](Integer end, int64_t word) {
    Integer bits =
        (end - column).max(0).min(run).to(kWordBits) * (8 * elementBytes) -
        word * kWordBits;
    Integer one(builder, 1);
    return (one.apply<arith::ShLIOp>(bits.max(0).min(kWordBits).to(64)) - 1)
        .to(kWordBits);
  };
  for (int64_t at : llvm::seq(std::ssize(words))) {
    words[at] = words[at] & row;
    if (!load.getInBounds()[last])
      words[at] =
          words[at] & (getBitsBefore(thread.wrap(memory.sizes[last]), at) &
                       (getBitsBefore(column.like(0), at) ^ -1));
  }
}

void ShiftedLoad::emit() {
  loadTail();
  LayoutAttr layout = getLayout(load.getType());
  Type type = getElementTypeOrSelf(load.getType());
  Registers elements(layout.countRegisters());
  for (int64_t number : llvm::seq(layout.countRegisters())) {
    RegisterIndex index = splitRegister(layout, number);
    if (index[dim] % run != 0)
      continue;
    SmallVector<Integer> words =
        loadRun(span.lead.to(offsetBits) +
                getOffset(builder, memory,
                          getElements(load.getSubscripts(), index, thread),
                          offsetBits));
    clearOutside(words, index);

    int64_t perWord = kWordBytes / elementBytes;
    for (Integer word : words) {
      Value vector = LLVM::BitcastOp::create(
          builder, VectorType::get(perWord, element), word);
      for (int64_t lane = 0; lane < perWord; ++lane, ++index[dim])
        elements[joinRegister(layout, index)] = fromBits(
            builder, vector::ExtractOp::create(builder, vector, lane), type);
    }
  }
  thread.set(load, std::move(elements));
}

bool tile::tryLoadShifted(LoadOp load, Thread &thread) {
  int64_t bits =
      getBitsType(getElementTypeOrSelf(load.getType())).getIntOrFloatBitWidth();
  for (SpreadAttr spread : getLayout(load.getType()).getSpreads()) {
    int64_t run = countConsecutive(spread.getDigits());
    auto hasStep = [&](Value subscript, int64_t step) {
      auto found = thread.progressions.get(subscript, spread.getDim(), run);
      return found && found->step == step;
    };
    if (run * bits % (8 * kVectorBytes) != 0 ||
        !hasStep(load.getSubscripts().back(), 1) ||
        !llvm::all_of(load.getSubscripts().drop_back(),
                      [&](Value each) { return hasStep(each, 0); }))
      continue;
    ShiftedLoad(load, spread.getDim(), run, thread).emit();
    return true;
  }
  return false;
}
