#include "AcceleratorSource.h"

#include "KGen/Conversion/Bits.h"
#include "KGen/Conversion/Names.h"
#include "KGen/Dialect/KGen/IR/DefinitionOps.h"
#include "KGen/Dialect/KGen/IR/ElementTypes.h"
#include "KGen/Target/C/Names.h"
#include "KGen/Target/C/Printer.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::kgen;
using ::kgen::Operand;
using ::kgen::TensorSpec;

/// All sizes are constants, which have been checked.
static int64_t getBytes(const TensorSpec &spec) {
  return llvm::cantFail(spec.getByteSize({}));
}

namespace {
/// The function that users call. It takes the inputs, the other outputs and the
/// workspace.
class EntryBuilder {
public:
  EntryBuilder(ModuleOp module, const ::kgen::Plan &plan, int64_t alignment)
      : module(module), plan(plan), alignment(alignment),
        builder(ImplicitLocOpBuilder::atBlockEnd(module.getLoc(),
                                                 module.getBody())) {}

  void build(StringRef name);

  int64_t getWorkspaceBytes() const { return workspaceBytes; }

private:
  Value constant(int64_t value, unsigned width = 64) {
    return arith::ConstantIntOp::create(builder, value, width);
  }
  Value getByte(Value pointer, Value offset) {
    return LLVM::GEPOp::create(builder, pointer.getType(), builder.getI8Type(),
                               pointer, ValueRange{offset});
  }

  void declare(StringRef name);
  Value allocate(const TensorSpec &spec);
  void call(const ::kgen::Launch &launch);
  void copy(Value to, Value from, int64_t bytes);

  ModuleOp module;
  const ::kgen::Plan &plan;
  int64_t alignment;
  ImplicitLocOpBuilder builder;

  Block *body = nullptr;
  int64_t workspaceBytes = 0;
  /// By the kind of operand, and then by its position.
  std::map<Operand::Kind, SmallVector<Value>> operands;
};
} // namespace

void EntryBuilder::declare(StringRef name) {
  SmallVector<const TensorSpec *> specs(
      llvm::make_pointer_range(plan.signature.inputs));
  for (const TensorSpec &output : plan.signature.outputs)
    if (!plan.signature.findInput(output.name))
      specs.push_back(&output);
  auto getElement = [&](const TensorSpec *spec) {
    return getStorageType(spec->type, builder.getContext());
  };
  SmallVector<Type> types(specs.size() + 1,
                          builder.getType<LLVM::LLVMPointerType>());
  for (auto [type, spec] : llvm::zip(types, specs))
    if (spec->isScalar)
      type = getBitsType(getElement(spec));

  Type nothing = builder.getType<LLVM::LLVMVoidType>();
  body = LLVM::LLVMFuncOp::create(builder, name,
                                  LLVM::LLVMFunctionType::get(nothing, types))
             .addEntryBlock(builder);
  for (auto [parameter, spec] : llvm::zip(body->getArguments(), specs))
    describe(parameter, spec->name, getElement(spec));
  describe(body->getArguments().back(), "workspace");
  builder.setInsertionPointToStart(body);
}

Value EntryBuilder::allocate(const TensorSpec &spec) {
  Value memory = getByte(body->getArguments().back(), constant(workspaceBytes));
  describe(memory, "memory");
  workspaceBytes += int64_t(llvm::alignTo(getBytes(spec), alignment));
  return memory;
}

void EntryBuilder::call(const ::kgen::Launch &launch) {
  SmallVector<Value> arguments;
  for (const ::kgen::Parameter &parameter : launch.parameters) {
    const auto *operand = std::get_if<Operand>(&parameter);
    arguments.push_back(
        operand ? operands[operand->kind][operand->index]
                : constant(llvm::cantFail(
                      std::get<::kgen::Size>(parameter).evaluate({}))));
  }
  // As block 0 of 1, a kernel does all its work.
  arguments.append({constant(0, 32), constant(1, 32)});
  auto kernel = module.lookupSymbol<LLVM::LLVMFuncOp>(launch.kernel);
  kernel.setLinkage(LLVM::Linkage::Internal);
  LLVM::CallOp::create(builder, kernel, arguments);
}

void EntryBuilder::copy(Value to, Value from, int64_t bytes) {
  Value begin = constant(0), end = constant(bytes);
  auto loop = scf::ForOp::create(builder, begin, end, constant(1));
  OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPointToStart(loop.getBody());
  Value at = loop.getInductionVar();
  Value byte =
      LLVM::LoadOp::create(builder, builder.getI8Type(), getByte(from, at));
  LLVM::StoreOp::create(builder, byte, getByte(to, at));
}

void EntryBuilder::build(StringRef name) {
  declare(name);
  const ::kgen::Signature &signature = plan.signature;
  SmallVector<Value> &outputs = operands[Operand::Kind::Output];
  operands[Operand::Kind::Input].append(body->args_begin(), body->args_end());
  // The new values of an update wait in the workspace while the old are read.
  unsigned next = signature.inputs.size();
  for (const TensorSpec &spec : signature.outputs)
    outputs.push_back(spec.updates ? body->getArgument(*spec.updates)
                      : signature.findInput(spec.name)
                          ? allocate(spec)
                          : body->getArgument(next++));
  for (const TensorSpec &spec : plan.workspace)
    operands[Operand::Kind::Workspace].push_back(allocate(spec));

  for (const ::kgen::Launch &launch : plan.launches)
    call(launch);
  for (auto [spec, output] : llvm::zip_equal(signature.outputs, outputs))
    if (auto input = signature.findInput(spec.name); input && !spec.updates)
      copy(body->getArgument(*input), output, getBytes(spec));
  LLVM::ReturnOp::create(builder, ValueRange());
}

static std::string describeArguments(const ::kgen::Signature &signature) {
  std::string text;
  auto add = [&](StringRef kind, const TensorSpec &spec) {
    ::kgen::Shape shape = llvm::cantFail(spec.getShape({}));
    std::string sizes = llvm::formatv("[{0}]", llvm::iterator_range(shape));
    text +=
        c::comment(llvm::formatv("  {0,-7}{1}: {2}{3}", kind, spec.name,
                                 getName(spec.type), spec.isScalar ? "" : sizes)
                       .str()) +
        "\n";
  };
  for (const TensorSpec &spec : signature.inputs)
    add("input", spec);
  for (const TensorSpec &spec : signature.outputs)
    add("output", spec);
  return text;
}

static std::string describeIntrinsics(const accel::Accelerator &target) {
  std::string text = "/* The target's intrinsics: */\n";
  for (const accel::Prototype &prototype : target.getPrototypes())
    text += c::comment(llvm::formatv("  {0}({1})", prototype.name,
                                     llvm::join(prototype.parameters, ", "))
                           .str()) +
            "\n";
  return text;
}

FailureOr<std::string>
mlir::kgen::printAcceleratorSource(ModuleOp lowered, const ::kgen::Plan &plan,
                                   const accel::Accelerator &target) {
  StringRef name = (*lowered.getOps<OperatorOp>().begin()).getName();
  c::NameScope names;
  for (const accel::Prototype &prototype : target.getPrototypes())
    names.reserve(prototype.name);
  std::string entry = names.claimWithPrefix(c::getPrefix(name), "_run");
  std::string size =
      names.claimWithPrefix(c::getPrefix(name), "_workspace_bytes");

  EntryBuilder builder(lowered, plan, target.getHostAlignment());
  builder.build(entry);
  FailureOr<std::string> code = c::print(lowered, c::Language::C);
  if (failed(code))
    return failure();
  return llvm::formatv(
             "{0}\n/* Call {1}, at the end. Tensors are dense and row-major. "
             "*/\n"
             "/* They and the workspace start at multiples of {2} bytes. */\n"
             "{3}\n{4}\nconst int64_t {5} = {6};\n",
             c::comment(
                 ("Generated by KGen: " + name + " for " + target.name).str()),
             entry, target.getHostAlignment(),
             describeArguments(plan.signature) + describeIntrinsics(target),
             *code, size, builder.getWorkspaceBytes())
      .str();
}
