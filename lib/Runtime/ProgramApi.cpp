#include "KGen/CAPI/Runtime.h"

#include "KGen/Runtime/CApi.h"
#include "KGen/Runtime/Error.h"
#include "KGen/Runtime/Execute.h"
#include "KGen/Runtime/GpuDevice.h"
#include "KGen/Runtime/ProgramFile.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"

using namespace kgen;
using namespace kgen::capi;
using llvm::ArrayRef;
using llvm::Error;
using llvm::Expected;

struct kgen_program {
  ProgramFile file;
  std::unique_ptr<GpuDevice> device;
  std::unique_ptr<Code> code;
  std::optional<SignatureView> signature;
  std::vector<kgen_axis> axes;
  kgen_program_info info;
};

static Expected<ProgramFile> readProgram(llvm::StringRef path) {
  if (!llvm::sys::fs::is_regular_file(path))
    return badInput("there is no such file");
  // A mapped file would crash the process if someone cut it short.
  auto bytes = llvm::MemoryBuffer::getFile(path, /*IsText=*/false,
                                           /*RequiresNullTerminator=*/true,
                                           /*IsVolatile=*/true);
  return bytes ? ProgramFile::read((*bytes)->getBuffer())
               : badInput(bytes.getError().message());
}

static Error loadCode(kgen_program &program, int32_t ordinal) {
  if (Error error = GpuDevice::open(ordinal).moveInto(program.device))
    return error;
  const ProgramFile &file = program.file;
  const DeviceFacts &facts = program.device->getFacts();
  bool takesCubin = facts.computeCapability / 10 == file.computeCapability / 10;
  if (!takesCubin && file.ptx.empty())
    return missing("it is for compute capability " +
                   llvm::Twine(file.computeCapability) + ", but " + facts.name +
                   " has " + llvm::Twine(facts.computeCapability));
  if (facts.processors < file.leastMultiprocessors)
    return missing("it needs " + llvm::Twine(file.leastMultiprocessors) +
                   " multiprocessors, but " + facts.name + " has " +
                   llvm::Twine(facts.processors));
  return program.device->load(takesCubin ? file.cubin : file.ptx, file.plan)
      .moveInto(program.code);
}

static Error describe(kgen_program &program) {
  const ProgramFile &file = program.file;
  Signature constant = file.plan.signature;
  for (TensorSpec &spec :
       llvm::concat<TensorSpec>(constant.inputs, constant.outputs)) {
    Expected<Shape> shape = spec.getShape(file.defaultAxes);
    if (!shape)
      return shape.takeError();
    spec.shape.assign(shape->begin(), shape->end());
  }
  for (auto [name, size] :
       llvm::zip_equal(file.plan.signature.dynamicAxes, file.defaultAxes))
    program.axes.push_back({name.c_str(), size});
  program.info = {file.name.c_str(), program.axes.data(),
                  int32_t(program.axes.size()),
                  program.signature.emplace(std::move(constant)).get()};
  return Error::success();
}

static Error load(kgen_program &program, const char *path, int32_t device) {
  if (Error error = readProgram(path).moveInto(program.file))
    return error;
  if (Error error = describe(program))
    return error;
  return loadCode(program, device);
}

kgen_status kgen_program_load(const char *path, int32_t device,
                              kgen_program **result) {
  auto program = std::make_unique<kgen_program>();
  if (Error error = load(*program, path, device))
    return report(withContext("cannot load '" + llvm::Twine(path) + "'",
                              std::move(error)));
  *result = program.release();
  return KGEN_OK;
}

void kgen_program_destroy(kgen_program *program) { delete program; }

const kgen_program_info *kgen_program_get_info(const kgen_program *program) {
  return &program->info;
}

kgen_status kgen_program_get_workspace_bytes(const kgen_program *program,
                                             const int64_t *axes,
                                             int64_t *bytes) {
  ArrayRef sizes(axes, program->axes.size());
  if (Error error = program->file.check(sizes))
    return report(std::move(error));
  return report(getWorkspaceBytes(program->file.plan, sizes).moveInto(*bytes));
}

kgen_status kgen_program_run(const kgen_program *program, const int64_t *axes,
                             const kgen_argument *arguments, void *workspace,
                             void *stream) {
  ArrayRef sizes(axes, program->axes.size());
  if (Error error = program->file.check(sizes))
    return report(std::move(error));
  return report(run(program->file.plan, *program->code, sizes, arguments,
                    workspace, stream));
}
