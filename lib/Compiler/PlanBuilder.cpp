// The ops of a lowered `kgen.operator`, read one by one into a plan.

#include "PlanBuilder.h"

#include "KGen/Dialect/KGen/IR/DefinitionOps.h"
#include "KGen/Dialect/KGen/IR/ElementTypes.h"
#include "KGen/Dialect/KGen/IR/KGenAttrs.h"
#include "KGen/Dialect/KGen/IR/ProgramOps.h"
#include "KGen/Dialect/KGen/IR/ScalarOps.h"
#include "KGen/Dialect/KGen/Utils/SizeOps.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::kgen;
using ::kgen::Operand;
using ::kgen::Size;
using ::kgen::TensorSpec;

/// The tensor whose memory a launch's result lives in.
static Value getMemory(Value tensor) {
  while (auto launch = tensor.getDefiningOp<LaunchOp>())
    tensor = launch.getDestinations()[cast<OpResult>(tensor).getResultNumber()];
  return tensor;
}

namespace {

class PlanBuilder {
public:
  PlanBuilder(ModuleOp module, bool isGpu) : symbols(module), isGpu(isGpu) {}

  FailureOr<::kgen::Plan> build(OperatorOp op) {
    Block &body = op.getBodyRegion().front();
    for (Operation &inner : body)
      readSize(&inner);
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

  LogicalResult readOutput(OutputOp output) {
    Value memory = getMemory(output.getValue());
    if (!memory.getDefiningOp<AllocOp>() || operands.contains(memory))
      return output.emitOpError("needs memory of its own, from a kgen.alloc");
    return add(memory, output.getName(), Operand::Kind::Output,
               plan.signature.outputs);
  }

  LogicalResult read(Operation *op) {
    return TypeSwitch<Operation *, LogicalResult>(op)
        .Case<InputOp, ScalarOp>([&](auto input) {
          return add(input, input.getName(), Operand::Kind::Input,
                     plan.signature.inputs);
        })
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
    operands[value] = {kind, static_cast<unsigned>(list.size())};
    list.push_back(std::move(spec));
    return success();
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
    if (auto type = dyn_cast<RankedTensorType>(value.getType()))
      for (auto [dim, size] :
           llvm::enumerate(plan.getSpec(operand->second).shape))
        if (type.isDynamicDim(dim))
          launch.parameters.emplace_back(size);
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
      if (!type || type.getShape().size() != map.getBox().size())
        return op.emitOpError() << "has no tensor that suits " << map;
      launch.parameters.emplace_back(::kgen::TensorMapParameter{
          operands[getMemory(tensor)], ::kgen::Shape(map.getBox()),
          map.getSwizzle()});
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
