// The ops of a lowered `kgen.operator`, read one by one into a plan.

#include "PlanBuilder.h"

#include "KGen/Conversion/Passes.h"
#include "KGen/Dialect/KGen/IR/CallOps.h"
#include "KGen/Dialect/KGen/IR/DefinitionOps.h"
#include "KGen/Dialect/KGen/IR/ElementTypes.h"
#include "KGen/Dialect/KGen/IR/KGenAttrs.h"
#include "KGen/Dialect/KGen/IR/ScalarOps.h"
#include "KGen/Dialect/KGen/Utils/LaunchMemory.h"
#include "KGen/Dialect/KGen/Utils/SizeOps.h"
#include "KGen/Dialect/Tile/IR/TileAttrs.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::kgen;
using ::kgen::Operand;
using ::kgen::Size;
using ::kgen::TensorSpec;

/// The sizes or strides that a kernel sees in a tensor whose dimensions it has
/// joined. The dynamic ones are the tensor's, in order.
static std::vector<Size> getView(ArrayRef<int64_t> seen, ArrayRef<int64_t> own,
                                 ArrayRef<Size> values) {
  std::vector<Size> view;
  const int64_t *next = own.begin();
  for (int64_t number : seen) {
    if (ShapedType::isStatic(number)) {
      view.emplace_back(number);
      continue;
    }
    next = std::find(next, own.end(), number);
    view.push_back(values[next++ - own.begin()]);
  }
  return view;
}

/// Null unless the type is that of a view.
static StridedLayoutAttr getLayout(Type type) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  return tensor ? dyn_cast_or_null<StridedLayoutAttr>(tensor.getEncoding())
                : nullptr;
}

static ::kgen::PixelBox getPixelBox(tile::PixelWalkAttr walk,
                                    ArrayRef<int64_t> shape) {
  ::kgen::PixelBox box{
      ::kgen::Shape(walk.getLowest()), {}, ::kgen::Shape(walk.getSteps())};
  for (auto [count, step, lowest, size] :
       llvm::zip(walk.getCounts(), walk.getSteps(), walk.getLowest(),
                 shape.drop_front()))
    box.upperCorner.push_back(lowest + (count - 1) * step - (size - 1));
  return box;
}

namespace {

class PlanBuilder {
public:
  PlanBuilder(ModuleOp module, bool isGpu) : symbols(module), isGpu(isGpu) {}

  FailureOr<::kgen::Plan> build(OperatorOp op) {
    Block &body = op.getBodyRegion().front();
    for (Operation &inner : body)
      readSize(&inner);
    for (Operation &inner : body)
      if (isa<InputOp, ScalarOp>(inner) && failed(readInput(&inner)))
        return failure();
    // Outputs claim their memory before the rest becomes workspace.
    for (auto output : body.getOps<OutputOp>())
      if (failed(readOutput(output)))
        return failure();
    for (Operation &inner : body)
      if (failed(read(&inner)))
        return failure();
    return std::move(plan);
  }

private:
  void readSize(Operation *op) {
    APInt constant;
    if (auto axis = dyn_cast<AxisOp>(op)) {
      auto &dynamicAxes = plan.signature.dynamicAxes;
      sizes[axis] = axis.getDynamic()
                        ? Size::axis(dynamicAxes.size())
                        : Size(static_cast<int64_t>(axis.getSize()));
      if (axis.getDynamic())
        dynamicAxes.push_back(axis.getName().str());
    } else if (matchPattern(op, m_ConstantInt(&constant))) {
      sizes[op->getResult(0)] = constant.getSExtValue();
    } else if (std::optional<Size::Op> kind = getSizeOp(op)) {
      auto lhs = sizes.find(op->getOperand(0));
      auto rhs = sizes.find(op->getOperand(1));
      if (lhs != sizes.end() && rhs != sizes.end())
        sizes[op->getResult(0)] = Size::binary(*kind, lhs->second, rhs->second);
    }
  }

  LogicalResult readInput(Operation *op) {
    return add(op->getResult(0),
               op->getAttrOfType<StringAttr>("name").getValue(),
               Operand::Kind::Input, plan.signature.inputs);
  }

  LogicalResult readOutput(OutputOp output) {
    Value memory = getMemory(output.getValue());
    if (auto input = memory.getDefiningOp<InputOp>();
        input && input.getName() == output.getName()) {
      Operand shared = operands[memory];
      plan.signature.outputs.emplace_back(plan.getSpec(shared)).updates =
          shared.index;
      return success();
    }
    if (!memory.getDefiningOp<AllocOp>() || operands.contains(memory))
      return output.emitOpError("needs memory of its own, from a kgen.alloc");
    return add(memory, output.getName(), Operand::Kind::Output,
               plan.signature.outputs);
  }

  LogicalResult read(Operation *op) {
    return TypeSwitch<Operation *, LogicalResult>(op)

        .Case([&](AllocOp alloc) {
          if (operands.contains(alloc))
            return success();
          return add(alloc, "workspace " + Twine(plan.workspace.size()),
                     Operand::Kind::Workspace, plan.workspace);
        })
        .Case([&](LaunchOp launch) { return readLaunch(launch); })
        .Case([](StatementOp statement) {
          return statement.emitOpError("has not been lowered to a launch");
        })
        .Default(success());
  }

  /// Describes a tensor or a scalar at the end of `list`.
  LogicalResult add(Value value, const Twine &name, Operand::Kind kind,
                    std::vector<TensorSpec> &list) {
    Type element = getElementTypeOrSelf(value);
    std::optional<::kgen::ElementType> type = getRuntimeType(element);
    if (!type)
      return emitError(value.getLoc()) << "memory cannot hold " << element;
    TensorSpec spec{name.str(), *type, {}, element == value.getType()};
    if (!spec.isScalar && failed(readShape(value, spec.shape)))
      return failure();
    if (StridedLayoutAttr layout = getLayout(value.getType()))
      readLayout(layout, spec);
    operands[value] = {kind, static_cast<unsigned>(list.size())};
    list.push_back(std::move(spec));
    return success();
  }

  void readLayout(StridedLayoutAttr layout, TensorSpec &spec) {
    auto &dynamicAxes = plan.signature.dynamicAxes;
    spec.isAligned = layout.getOffset() == 0;
    for (auto [position, stride] : llvm::enumerate(layout.getStrides())) {
      bool isOpen = ShapedType::isDynamic(stride);
      spec.strides.push_back(isOpen ? Size::axis(dynamicAxes.size()) : stride);
      if (isOpen)
        dynamicAxes.push_back(getStrideName(spec.name, position));
    }
  }

  LogicalResult readShape(Value tensor, std::vector<Size> &shape) {
    auto type = cast<RankedTensorType>(tensor.getType());
    ValueRange given = getTensorSizes(tensor);
    for (auto [dim, size] : llvm::enumerate(type.getShape())) {
      if (ShapedType::isStatic(size))
        shape.emplace_back(size);
      else if (dim < given.size() && sizes.contains(given[dim]))
        shape.push_back(sizes[given[dim]]);
      else
        return emitError(tensor.getLoc())
               << "size " << dim << " is not an expression of the axes";
    }
    return success();
  }

  LogicalResult readLaunch(LaunchOp op) {
    auto kernel = symbols.lookup<LLVM::LLVMFuncOp>(op.getKernel());
    auto grid = kernel && !kernel.isExternal()
                    ? kernel->getAttrOfType<GridAttr>(kGridAttrName)
                    : nullptr;
    if (!grid)
      return op.emitOpError() << "needs " << op.getKernelAttr()
                              << " to be an llvm.func with a " << kGridAttrName;
    ::kgen::Launch launch{op.getKernel().str(),
                          {grid.getBlocks(), grid.getThreads(),
                           grid.getCluster(), grid.getSharedBytes()},
                          {}};
    launch.grid.startsEarly = kernel->hasAttr(kStartsEarlyAttrName);
    for (Value value : op.getOperands())
      if (failed(pass(value, launch)))
        return failure();
    if (failed(passTensorMaps(op, kernel, launch)))
      return failure();

    size_t passed = launch.parameters.size() + (isGpu ? 0 : 2);
    if (passed != kernel.getNumArguments())
      return op.emitOpError()
             << "passes " << passed << " parameters, but " << op.getKernelAttr()
             << " takes " << kernel.getNumArguments();
    plan.launches.push_back(std::move(launch));
    return success();
  }

  LogicalResult pass(Value value, ::kgen::Launch &launch) {
    if (auto size = sizes.find(value); size != sizes.end()) {
      launch.parameters.emplace_back(size->second);
      return success();
    }
    auto operand = operands.find(getMemory(value));
    if (operand == operands.end())
      return emitError(value.getLoc(),
                       "a kernel takes only tensors, scalar inputs and sizes");
    launch.parameters.emplace_back(operand->second);
    auto passDynamic = [&](ArrayRef<int64_t> numbers, ArrayRef<Size> values) {
      for (auto [number, given] : llvm::zip_equal(numbers, values))
        if (ShapedType::isDynamic(number))
          launch.parameters.emplace_back(given);
    };
    const TensorSpec &spec = plan.getSpec(operand->second);
    if (auto type = dyn_cast<RankedTensorType>(value.getType()))
      passDynamic(type.getShape(), spec.shape);
    if (StridedLayoutAttr layout = getLayout(value.getType()))
      passDynamic(layout.getStrides(), spec.strides);
    return success();
  }

  LogicalResult passTensorMaps(LaunchOp op, LLVM::LLVMFuncOp kernel,
                               ::kgen::Launch &launch) {
    for (unsigned index : llvm::seq(kernel.getNumArguments())) {
      auto map =
          kernel.getArgAttrOfType<TensorMapAttr>(index, kTensorMapAttrName);
      if (!map)
        continue;
      Value tensor = map.getOperand() < op->getNumOperands()
                         ? op->getOperand(map.getOperand())
                         : nullptr;
      auto type =
          tensor ? dyn_cast<RankedTensorType>(tensor.getType()) : nullptr;
      auto seen = kernel.getArgAttrOfType<TypeAttr>(index, tile::kViewAttrName);
      auto view = seen ? dyn_cast<MemRefType>(seen.getValue()) : nullptr;
      ArrayRef<int64_t> shape = view   ? view.getShape()
                                : type ? type.getShape()
                                       : ArrayRef<int64_t>();
      if (!type || shape.size() != map.getBox().size() ||
          llvm::count(shape, ShapedType::kDynamic) !=
              llvm::count(type.getShape(), ShapedType::kDynamic))
        return op.emitOpError() << "has no tensor that suits " << map;
      ::kgen::TensorMapParameter parameter{operands[getMemory(tensor)],
                                           ::kgen::Shape(map.getBox()),
                                           map.getSwizzle()};
      const TensorSpec &spec = plan.getSpec(parameter.tensor);
      if (shape != type.getShape())
        parameter.view = getView(shape, type.getShape(), spec.shape);
      if (StridedLayoutAttr layout = getLayout(type); layout && view)
        parameter.strides = getView(view.getStridesAndOffset().first,
                                    layout.getStrides(), spec.strides);
      if (auto walk = kernel.getArgAttrOfType<tile::PixelWalkAttr>(
              index, tile::kPixelWalkAttrName))
        parameter.pixels = getPixelBox(walk, shape);
      launch.parameters.emplace_back(std::move(parameter));
    }
    return success();
  }

  SymbolTable symbols;
  bool isGpu;
  DenseMap<Value, Size> sizes;
  DenseMap<Value, Operand> operands;
  ::kgen::Plan plan;
};

} // namespace

FailureOr<::kgen::Plan> mlir::kgen::buildPlan(ModuleOp lowered, bool isGpu) {
  auto operators = lowered.getOps<OperatorOp>();
  if (!llvm::hasSingleElement(operators))
    return lowered.emitError("needs exactly one kgen.operator");
  return PlanBuilder(lowered, isGpu).build(*operators.begin());
}
