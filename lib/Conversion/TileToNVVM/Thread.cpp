#include "Thread.h"

#include "KGen/Dialect/KGen/IR/KGenAttrs.h"
#include "KGen/Dialect/KGen/IR/ScalarOps.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace mlir::kgen;
using namespace mlir::kgen::tile;

RegisterIndex tile::splitRegister(LayoutAttr layout, int64_t number) {
  RegisterIndex index;
  for (SpreadAttr spread : llvm::reverse(layout.getSpreads())) {
    int64_t count = countRegisters(spread.getDigits());
    index[spread.getDim()] = number % count;
    number /= count;
  }
  return index;
}

int64_t tile::joinRegister(LayoutAttr layout, const RegisterIndex &index) {
  int64_t number = 0;
  for (SpreadAttr spread : layout.getSpreads()) {
    int64_t count = countRegisters(spread.getDigits());
    number = number * count + index.lookup(spread.getDim()) % count;
  }
  return number;
}

Thread::Thread(LLVM::LLVMFuncOp function, int64_t threads, int64_t teamBlocks)
    : builder(ImplicitLocOpBuilder::atBlockEnd(function.getLoc(),
                                               &function.getBody().front())),
      teamSize(threads * teamBlocks), teamBlocks(teamBlocks),
      function(function) {
  id = NVVM::ThreadIdXOp::create(
      builder, builder.getI32Type(),
      builder.getAttr<LLVM::ConstantRangeAttr>(32, 0, threads));
  teamId = id;
  if (teamBlocks > 1)
    teamId = wrap(NVVM::ClusterId::create(
                 builder, builder.getI32Type(),
                 builder.getAttr<LLVM::ConstantRangeAttr>(32, 0, teamBlocks))) *
                 threads +
             id;
  shared = LLVM::AddressOfOp::create(
      builder,
      builder.getType<LLVM::LLVMPointerType>(
          static_cast<unsigned>(NVVM::NVVMMemorySpace::Shared)),
      kSharedMemoryName);
}

Integer Thread::getWarp() {
  if (!warp) {
    OpBuilder::InsertionGuard guard(builder);
    builder.setInsertionPointAfterValue(id);
    warp = NVVM::ShflOp::create(builder, id.getType(), i32(-1),
                                getId() / kWarpSize, i32(0), i32(kWarpSize - 1),
                                NVVM::ShflKind::idx, UnitAttr());
  }
  return wrap(warp);
}

SmallVector<Value> Thread::flatten(ValueRange tiles) const {
  SmallVector<Value> values;
  for (Value tile : tiles)
    llvm::append_range(values, get(tile));
  return values;
}

void Thread::unflatten(ValueRange tiles, ValueRange values) {
  for (Value tile : tiles) {
    int64_t count = getLayout(tile.getType()).countRegisters();
    set(tile, Registers(values.take_front(count)));
    values = values.drop_front(count);
  }
}

Integer Thread::getPosition(ArrayRef<Digit> digits, Integer otherId) {
  Integer position = i32(0);
  int64_t weight = 1;
  for (Digit digit : llvm::reverse(digits)) {
    if (!digit.isRegister())
      position = position + otherId / digit.stride % digit.size * weight;
    weight *= digit.size;
  }
  return position;
}

Value Thread::pack(ArrayRef<Value> elements) {
  auto type = VectorType::get(std::ssize(elements), elements.front().getType());
  SmallVector<Value> wide;
  for (Value element : elements)
    if (auto convert = element.getDefiningOp<ConvertOp>();
        convert && convert.getValue().getType().isF32())
      wide.push_back(convert.getValue());
  if (wide.size() == elements.size() &&
      isa<Float16Type, BFloat16Type>(type.getElementType())) {
    // In place of the scalar conversions, so that the wide values die as early.
    OpBuilder::InsertionGuard guard(builder);
    if (llvm::all_of(elements, [&](Value each) {
          return each.getParentBlock() == builder.getInsertionBlock();
        }))
      builder.setInsertionPointAfterValue(
          *llvm::max_element(elements, [](Value a, Value b) {
            return a.getDefiningOp()->isBeforeInBlock(b.getDefiningOp());
          }));
    return ConvertOp::create(builder, type, pack(wide));
  }
  return vector::FromElementsOp::create(builder, type, elements);
}

Value Thread::widenPacked(Value element) {
  auto extract = element.getDefiningOp<vector::ExtractOp>();
  if (!extract || !element.getType().isBF16() ||
      extract.getSourceVectorType().getNumElements() % 2 != 0)
    return {};
  int64_t lane = extract.getStaticPosition().front();
  Value words = vector::BitCastOp::create(
      builder,
      VectorType::get(extract.getSourceVectorType().getNumElements() / 2,
                      builder.getI32Type()),
      extract.getSource());
  Integer word = wrap(vector::ExtractOp::create(builder, words, lane / 2));
  Value bits = lane % 2 ? word & ~0xffff : word.apply<arith::ShLIOp>(16);
  Value wide = arith::BitcastOp::create(builder, builder.getF32Type(), bits);
  widened[wide] = element;
  return wide;
}

void Thread::when(Value condition, function_ref<void()> body) {
  if (!condition || matchPattern(condition, m_One()))
    return body();
  auto branch = scf::IfOp::create(builder, condition, /*withElseRegion=*/false);
  OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPointToStart(branch.thenBlock());
  body();
}

Registers Thread::choose(Value condition, TypeRange types,
                         function_ref<Registers()> ifTrue,
                         function_ref<Registers()> ifFalse) {
  auto branch = scf::IfOp::create(builder, types, condition,
                                  /*addThenBlock=*/true, /*addElseBlock=*/true);
  OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPointToEnd(branch.thenBlock());
  scf::YieldOp::create(builder, ifTrue());
  builder.setInsertionPointToEnd(branch.elseBlock());
  scf::YieldOp::create(builder, ifFalse());
  return branch.getResults();
}

void Thread::sync(Value barrier, int64_t threads) {
  NVVM::BarrierOp::create(builder, TypeRange(), barrier, i32(threads),
                          /*reductionOp=*/nullptr,
                          /*reductionPredicate=*/Value());
}

void Thread::syncTeam() {
  sync(teamBarrier ? teamBarrier : Value(i32(0)), teamSize);
}

int64_t Thread::allocateShared(int64_t bytes, int64_t alignment) {
  int64_t offset = llvm::divideCeilSigned(sharedBytes, alignment) * alignment;
  sharedBytes = offset + bytes;
  return offset;
}

Value Thread::getSharedPointer(Value offset) {
  return LLVM::GEPOp::create(builder, shared.getType(), builder.getI8Type(),
                             shared, offset);
}

Value Thread::createCounter() {
  OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPointAfterValue(id);
  Value counter =
      LLVM::AllocaOp::create(builder, builder.getType<LLVM::LLVMPointerType>(),
                             builder.getI32Type(), i32(1));
  LLVM::StoreOp::create(builder, i32(0), counter);
  return counter;
}

Value Thread::getTensorMap(Value memory, int64_t outer, int64_t lines,
                           int64_t lineBytes, PixelWalkAttr walk) {
  constexpr int64_t kMapBytes = 128, kMapAlignment = 64;
  auto type = cast<MemRefType>(memory.getType());
  SmallVector<int64_t> box(type.getRank(), 1);
  box[outer] = lines;
  box.back() = lineBytes * 8 / type.getElementTypeBitWidth();
  auto description = builder.getAttr<TensorMapAttr>(
      cast<BlockArgument>(memory).getArgNumber(), box, lineBytes);

  Value &parameter = tensorMaps[{description, walk}];
  if (parameter)
    return parameter;
  NamedAttrList attributes(
      {{kTensorMapAttrName, description},
       {kViewAttrName, TypeAttr::get(type)},
       {LLVM::LLVMDialect::getByValAttrName(),
        TypeAttr::get(
            LLVM::LLVMArrayType::get(builder.getI8Type(), kMapBytes))},
       {LLVM::LLVMDialect::getAlignAttrName(),
        builder.getI64IntegerAttr(kMapAlignment)},
       {NVVM::NVVMDialect::getGridConstantAttrName(), builder.getUnitAttr()}});
  if (walk)
    attributes.append(kPixelWalkAttrName, walk);
  // insertArgument cannot rebuild the type of a function that returns void.
  parameter = function.getBody().addArgument(
      builder.getType<LLVM::LLVMPointerType>(), memory.getLoc());
  SmallVector<DictionaryAttr> all;
  function.getAllArgAttrs(all);
  all.push_back(attributes.getDictionary(builder.getContext()));
  function.setFunctionType(LLVM::LLVMFunctionType::get(
      function.getFunctionType().getReturnType(),
      llvm::to_vector(function.getBody().getArgumentTypes())));
  function.setAllArgAttrs(all);
  return parameter;
}
