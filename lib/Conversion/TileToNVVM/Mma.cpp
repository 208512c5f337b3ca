// Products by wgmma, as inline PTX: NVVM's op takes no operand from registers,
// and its wait carries no values.

#include "KGen/Dialect/KGen/Utils/Precision.h"
#include "Lowerings.h"
#include "WordPacker.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::kgen;
using namespace mlir::kgen::tile;

/// One wgmma's rows.
constexpr int64_t kRows = 64;

/// Of a shared matrix or a tile.
static Type getElementType(Value operand) {
  auto shared = dyn_cast<SharedType>(operand.getType());
  return shared ? shared.getElementType() : getElementTypeOrSelf(operand);
}

static StringRef getPtxName(Type operand) {
  if (operand.isInteger())
    return operand.isUnsignedInteger() ? "u8" : "s8";
  return llvm::TypeSwitch<Type, StringRef>(operand)
      .Case([](Float8E4M3FNType) { return "e4m3"; })
      .Case([](Float8E5M2Type) { return "e5m2"; })
      .Case([](Float16Type) { return "f16"; })
      .Case([](BFloat16Type) { return "bf16"; })
      .Default([](Type) { return "tf32"; });
}

static StringRef getConstraint(Type type) {
  return type.isF32() ? "f" : type.isInteger(64) ? "l" : "r";
}

/// Emits PTX whose operands are `updated` and then `inputs`, and gives the new
/// values of `updated`. With `overwrites` it does not read their old ones.
static SmallVector<Value> emitPtx(ImplicitLocOpBuilder &builder, StringRef text,
                                  ValueRange updated, ValueRange inputs = {},
                                  bool overwrites = false) {
  SmallVector<std::string> constraints;
  SmallVector<Value> operands(inputs);
  for (Type type : updated.getTypes())
    constraints.push_back(("=" + getConstraint(type)).str());
  for (Type type : inputs.getTypes())
    constraints.push_back(getConstraint(type).str());
  for (auto [position, value] :
       llvm::enumerate(overwrites ? ValueRange() : updated)) {
    constraints.push_back(std::to_string(position));
    operands.push_back(value);
  }
  auto type = LLVM::LLVMStructType::getLiteral(
      builder.getContext(), llvm::to_vector(updated.getTypes()));
  auto ptx = LLVM::InlineAsmOp::create(
      builder, type, operands, text, llvm::join(constraints, ","),
      /*has_side_effects=*/true, /*is_align_stack=*/false,
      LLVM::TailCallKind::None, LLVM::AsmDialectAttr(), ArrayAttr());
  return llvm::map_to_vector(
      llvm::seq<int64_t>(std::ssize(updated)), [&](int64_t position) -> Value {
        return LLVM::ExtractValueOp::create(builder, ptx.getRes(), position);
      });
}

/// `count` operands from `first` on, as a PTX vector.
static std::string listOperands(size_t first, size_t count) {
  auto names =
      llvm::map_range(llvm::seq(first, first + count),
                      [](size_t each) { return "$" + std::to_string(each); });
  return "{" + llvm::join(names, ", ") + "}";
}

namespace {

/// The descriptors of the pieces of a shared matrix. See "Matrix Descriptor
/// Format" and "Strides" in the PTX manual.
class Descriptors {
public:
  Descriptors(Value matrix, StringAttr summed, Thread &thread)
      : type(cast<SharedType>(matrix.getType())), summed(summed),
        start(thread.getScalar(matrix)) {
    // The modes 1, 2 and 3 swizzle lines of 128, 64 and 32 bytes.
    uint64_t mode = 8 - llvm::Log2_64(type.getLineBytes());
    constexpr int64_t kAddressMask = 0x3FFFF;
    int64_t stride = SharedType::kSwizzleLines * type.getLineBytes();
    int64_t leading = isTransposed() ? type.getPanelBytes() : kUnit;
    Integer address = thread.wrap(
        LLVM::PtrToIntOp::create(thread.builder, thread.builder.getI32Type(),
                                 thread.getSharedPointer(start)));
    start = (address & kAddressMask) / kUnit;
    fields = static_cast<int64_t>(mode << 62) | stride / kUnit << 32 |
             leading / kUnit << 16;
  }

  bool isTransposed() const { return type.getInnerDim() != summed; }

  /// The piece from `depth` along the sum, in the rows' `slab`th 64.
  Value get(int64_t depth, Integer slab) const {
    int64_t width = type.getPanelWidth();
    int64_t slabBytes = isTransposed() ? kRows / width * type.getPanelBytes()
                                       : kRows * type.getLineBytes();
    int64_t depthBytes = isTransposed()
                             ? depth * type.getLineBytes()
                             : depth / width * type.getPanelBytes() +
                                   depth % width * type.getElementBytes();
    return (start + slab * (slabBytes / kUnit)).to(64) +
           (fields + depthBytes / kUnit);
  }

private:
  /// Descriptors count in units of this many bytes.
  static constexpr int64_t kUnit = 16;

  SharedType type;
  StringAttr summed;
  Integer start;
  int64_t fields;
};

class Product {
public:
  Product(MmaOp mma, Thread &thread)
      : mma(mma), thread(thread), layout(getLayout(mma.getType())),
        rows(mma.getRowDim()), columns(mma.getColumnDim()),
        summed(mma.getSummedDim()),
        types(getElementType(mma.getLhs()), getElementType(mma.getRhs())),
        depth(types.getDepth()),
        slabs(countRegisters(layout.lookup(rows).getDigits()) / 2),
        steps(getTileSize(mma.getLhs().getType(), summed) / depth) {}

  void emit();

private:
  SmallVector<int64_t> getFragment(int64_t slab, StringAttr dim, int64_t first,
                                   int64_t count, LayoutAttr from) const;
  SmallVector<Value> packLhs();

  MmaOp mma;
  Thread &thread;
  LayoutAttr layout;
  StringAttr rows, columns, summed;
  OperandTypes types;
  int64_t depth, slabs, steps;
};

} // namespace

/// The registers of `count` columns of a slab in wgmma's order: for each eight
/// columns, a pair from the thread's upper row and then one from its lower.
SmallVector<int64_t> Product::getFragment(int64_t slab, StringAttr dim,
                                          int64_t first, int64_t count,
                                          LayoutAttr from) const {
  SmallVector<int64_t> numbers;
  for (int64_t eight : llvm::seq(first / 8, (first + count) / 8))
    for (int64_t half : {0, 1})
      for (int64_t element : {0, 1})
        numbers.push_back(joinRegister(
            from, {{rows, 2 * slab + half}, {dim, 2 * eight + element}}));
  return numbers;
}

/// Four words for each slab and step.
SmallVector<Value> Product::packLhs() {
  SmallVector<Value> words;
  const Registers &elements = thread.get(mma.getLhs());
  WordPacker packer(thread, cast<FloatType>(elements.front().getType()));
  for (int64_t slab : llvm::seq(slabs)) {
    SmallVector<int64_t> numbers = getFragment(
        slab, summed, 0, steps * depth, getLayout(mma.getLhs().getType()));
    for (size_t at = 0; at < numbers.size(); at += 2)
      words.push_back(
          packer.pack(elements[numbers[at]], elements[numbers[at + 1]]));
  }
  return words;
}

void Product::emit() {
  ImplicitLocOpBuilder &builder = thread.builder;
  Descriptors rhs(mma.getRhs(), summed, thread);
  std::optional<Descriptors> lhs;
  SmallVector<Value> words, sums(thread.get(mma.getAccumulator()));
  bool startsAtZero = matchPattern(mma.getAccumulator(), m_AnyZeroFloat()) ||
                      matchPattern(mma.getAccumulator(), m_Zero());

  // Registers must be written before the fence. Empty PTX that updates them
  // keeps LLVM from sinking those writes past it.
  if (isa<SharedType>(mma.getLhs().getType()))
    lhs.emplace(mma.getLhs(), summed, thread);
  else
    words = emitPtx(builder, "", packLhs());
  if (Operation *source = mma.getAccumulator().getDefiningOp();
      source && !startsAtZero)
    sums = emitPtx(builder, "", sums);
  NVVM::WgmmaFenceAlignedOp::create(builder);

  int64_t width = getTileSize(mma.getType(), columns);
  int64_t warpgroups = getTileSize(mma.getType(), rows) / (kRows * slabs);
  Integer firstSlab = thread.getWarp() / 4 % warpgroups * slabs;
  bool isInteger = types.lhs.isInteger();
  std::string mnemonic = llvm::formatv(
      "wgmma.mma_async.sync.aligned.m64n{0}k{1}.{2}.{3}.{4}", width, depth,
      isInteger ? "s32" : "f32", getPtxName(types.lhs), getPtxName(types.rhs));
  // Floats could be negated, and 16-bit ones may be transposed.
  std::string options = isInteger ? "" : ", 1, 1";
  for (const Descriptors *matrix : {lhs ? &*lhs : nullptr, &rhs})
    if (matrix && !types.areKMajorOnly())
      options += matrix->isTransposed() ? ", 1" : ", 0";
  for (int64_t step : llvm::seq(steps)) {
    for (int64_t slab : llvm::seq(slabs)) {
      SmallVector<Value> inputs;
      if (lhs)
        inputs = {lhs->get(step * depth, firstSlab + slab)};
      else
        inputs.assign(ArrayRef(words).slice((slab * steps + step) * 4, 4));
      inputs.push_back(rhs.get(step * depth, thread.i32(0)));

      SmallVector<int64_t> numbers =
          getFragment(slab, columns, 0, width, layout);
      size_t count = numbers.size();
      bool overwrites = startsAtZero && step == 0;
      std::string text = llvm::formatv(
          "{0} {1}, {2}, ${3}, {4:D}{5};", mnemonic, listOperands(0, count),
          lhs ? "$" + std::to_string(count) : listOperands(count, 4),
          count + inputs.size() - 1, int{!overwrites}, options);
      auto before = llvm::map_to_vector(
          numbers, [&](int64_t each) { return sums[each]; });
      for (auto [number, after] : llvm::zip(
               numbers, emitPtx(builder, text, before, inputs, overwrites)))
        sums[number] = after;
    }
  }
  NVVM::WgmmaGroupSyncAlignedOp::create(builder);
  thread.unflatten(mma.getResult(), sums);
}

void tile::lower(MmaOp mma, Thread &thread) {
  if (mma->getParentOfType<RolesOp>().getSynchronous())
    return lowerByWarps(mma, thread);
  Product(mma, thread).emit();
}

void tile::lower(MmaWaitOp wait, Thread &thread) {
  if (wait.getProducts().empty()) {
    NVVM::WgmmaWaitGroupSyncOp::create(thread.builder, wait.getPending());
    return;
  }
  std::string text =
      llvm::formatv("wgmma.wait_group.sync.aligned {0};", wait.getPending());
  thread.unflatten(
      wait.getResults(),
      emitPtx(thread.builder, text, thread.flatten(wait.getProducts())));
}
