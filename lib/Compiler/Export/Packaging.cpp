#include "Packaging.h"

#include "KGen/Compiler/Export.h"
#include "KGen/Dialect/KGen/IR/DefinitionOps.h"
#include "KGen/Dialect/KGen/Utils/SizeOps.h"
#include "KGen/Runtime/Error.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace mlir;
using namespace mlir::kgen;
using ::kgen::ProgramFile;
using ::kgen::Size;
using llvm::Expected;

static bool isDynamic(const Size &size) {
  return llvm::any_of(size.getState(),
                      [](auto step) { return step.op == Size::Op::Axis; });
}

/// Specialisation checks the definition's demands only at the default sizes.
static void readAxes(OperatorOp op, ProgramFile &file) {
  DenseMap<Value, Size> sizes;
  auto demand = [&](const Size &lhs, const Size &rhs, const Twine &complaint) {
    if (isDynamic(lhs) || isDynamic(rhs))
      file.rules.push_back({lhs, rhs, complaint.str()});
  };
  op.walk([&](Operation *inner) {
    if (!llvm::all_of(inner->getOperands(),
                      [&](Value operand) { return sizes.contains(operand); }))
      return;
    auto get = [&](unsigned index) { return sizes[inner->getOperand(index)]; };
    if (auto axis = dyn_cast<AxisOp>(inner)) {
      int64_t size = axis.getSizeAttr().getInt();
      sizes[axis] =
          axis.getDynamic() ? Size::axis(file.defaultAxes.size()) : size;
      if (axis.getDynamic())
        file.defaultAxes.push_back(size);
    } else if (auto derived = dyn_cast<DerivedAxisOp>(inner)) {
      sizes[derived] = get(0);
      demand(Size::binary(Size::Op::Min, get(0), 0), 0,
             "axis '" + derived.getName() + "' is negative");
    } else if (auto same = dyn_cast<SameSizeOp>(inner)) {
      demand(get(0), get(1), same.getSubject() + ", but their sizes differ");
    } else if (std::optional<Size::Op> kind = getSizeOp(inner)) {
      sizes[inner->getResult(0)] = Size::binary(*kind, get(0), get(1));
    } else if (inner->getNumResults() == 1) {
      if (std::optional<int64_t> size =
              getConstantIntValue(inner->getResult(0)))
        sizes[inner->getResult(0)] = *size;
    }
  });
}

Expected<ProgramFile> mlir::kgen::package(ModuleOp definition,
                                          CompileOptions options) {
  if (!options.target.isGpu)
    return ::kgen::badInput(
        "only code for a GPU target, such as sm_90a, can be exported");
  if (options.ring)
    return ::kgen::badInput("a ring can be exported only as CUDA");
  options.forEmulator = false;
  Expected<Program> program = compile(definition, options);
  if (!program)
    return program.takeError();
  OperatorOp op = *definition.getOps<OperatorOp>().begin();
  ProgramFile file{.name = op.getName().str(),
                   .plan = std::move(program->plan),
                   .computeCapability = options.target.computeCapability,
                   .cubin = std::move(program->code)};
  if (!options.target.hasWgmma)
    file.ptx = std::move(program->ptx);
  if (StringRef(program->schedule).contains("transform.kgen.stream "))
    file.leastMultiprocessors = options.target.multiprocessors;
  readAxes(op, file);
  return file;
}

Expected<std::string> mlir::kgen::exportProgram(ModuleOp definition,
                                                const CompileOptions &options) {
  Expected<ProgramFile> file = package(definition, options);
  if (!file)
    return file.takeError();
  return file->write();
}
