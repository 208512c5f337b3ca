#include "CudaLauncher.h"

#include "KGen/Dialect/KGen/IR/ElementTypes.h"
#include "KGen/Runtime/Device.h"
#include "Text.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::kgen;
using ::kgen::ElementType;
using ::kgen::Operand;
using ::kgen::TensorSpec;
using llvm::formatv;

constexpr StringLiteral kLauncher = R"(
extern "C" size_t ${prefix}_workspace_bytes(void) { return ${bytes}; }

/* Queues the kernels on `stream`. Tensors are dense, row-major and on the GPU,
   and so is the workspace, which is aligned to 16 bytes and may hold anything.

${tensors}*/
${signature} {
${body}  return cudaGetLastError();
}
)";

std::string CudaProgram::declare(const TensorSpec &spec, bool isWritten,
                                 StringRef name) {
  ElementType stored =
      spec.type == ElementType::Bool ? ElementType::UInt8 : spec.type;
  std::string type = unit.spell(getStorageType(stored, context));
  if (spec.isScalar)
    return type + " " + name.str();
  return (isWritten ? "" : "const ") + type + " *" + name.str();
}

int64_t Arena::add(const TensorSpec &spec) {
  int64_t size = llvm::cantFail(spec.getByteSize({}));
  return std::exchange(
      bytes, bytes + int64_t(llvm::alignTo(size, ::kgen::bufferAlignment)));
}

namespace {
class Launcher {
public:
  explicit Launcher(CudaProgram &program)
      : program(program), plan(program.plan), names(program.names) {
    names.reserve("workspace");
    names.reserve("stream");
  }

  std::string print();

private:
  std::string addParameter(const TensorSpec &spec, bool isWritten);
  std::string addTemporary(const TensorSpec &spec, const Twine &name);
  void addOutput(const TensorSpec &spec);
  void addLaunch(const ::kgen::Launch &launch);

  CudaProgram &program;
  const ::kgen::Plan &plan;
  c::NameScope names;
  Arena arena;
  std::map<Operand::Kind, std::vector<std::string>> operands;
  SmallVector<std::string> parameters;
  std::string tensors, body, copies;
};
} // namespace

std::string Launcher::addParameter(const TensorSpec &spec, bool isWritten) {
  std::string name = names.claim(spec.name);
  parameters.push_back(program.declare(spec, isWritten, name));
  tensors += describeTensor(name, spec);
  return name;
}

std::string Launcher::addTemporary(const TensorSpec &spec, const Twine &name) {
  std::string identifier = names.claim(name.str());
  body += formatv("  {0} = ({1})((char *)workspace + {2});\n",
                  program.declare(spec, true, identifier),
                  program.declare(spec, true, ""), arena.add(spec));
  return identifier;
}

/// Where plain loops give an updated tensor memory of its own, every kernel can
/// still read the old values. The new ones are copied last.
void Launcher::addOutput(const TensorSpec &spec) {
  std::vector<std::string> &outputs = operands[Operand::Kind::Output];
  std::optional<unsigned> input = plan.signature.findInput(spec.name);
  if (!input)
    return outputs.push_back(addParameter(spec, /*isWritten=*/true));
  const std::string &old = operands[Operand::Kind::Input][*input];
  if (spec.updates)
    return outputs.push_back(old);
  outputs.push_back(addTemporary(spec, "new_" + spec.name));
  copies += formatv(
      "  cudaMemcpyAsync({0}, {1}, {2}, cudaMemcpyDeviceToDevice, stream);\n",
      old, outputs.back(), llvm::cantFail(spec.getByteSize({})));
}

void Launcher::addLaunch(const ::kgen::Launch &launch) {
  auto arguments =
      llvm::map_range(launch.parameters, [&](const ::kgen::Parameter &each) {
        auto operand = std::get<Operand>(each);
        return operands[operand.kind][operand.index];
      });
  if (launch.grid.blocks > 0)
    body += formatv("  {0}<<<{1}, {2}, 0, stream>>>({3});\n", launch.kernel,
                    launch.grid.blocks, launch.grid.threads,
                    llvm::join(arguments, ", "));
}

std::string Launcher::print() {
  for (const TensorSpec &spec : plan.signature.inputs) {
    bool isUpdated =
        llvm::any_of(plan.signature.outputs, [&](const TensorSpec &output) {
          return output.name == spec.name;
        });
    operands[Operand::Kind::Input].push_back(addParameter(spec, isUpdated));
  }
  for (const TensorSpec &spec : plan.signature.outputs)
    addOutput(spec);
  for (const TensorSpec &spec : plan.workspace)
    operands[Operand::Kind::Workspace].push_back(addTemporary(spec, spec.name));
  for (const ::kgen::Launch &launch : plan.launches)
    addLaunch(launch);

  parameters.append({"void *workspace", "cudaStream_t stream"});
  return fillIn(kLauncher,
                {{"prefix", program.prefix},
                 {"bytes", llvm::itostr(arena.bytes)},
                 {"tensors", tensors},
                 {"signature", c::layOutSignature("extern \"C\" cudaError_t " +
                                                      program.prefix + "_run",
                                                  parameters)},
                 {"body", body + copies}});
}

std::string mlir::kgen::printLauncher(CudaProgram &program) {
  return Launcher(program).print();
}
