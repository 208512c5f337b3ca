#include "KGen/Compiler/Rings.h"

#include "KGen/Dialect/KGen/IR/DefinitionOps.h"
#include "KGen/Frontend/Frontend.h"
#include "KGen/Runtime/Error.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"

using namespace mlir;
using namespace mlir::kgen;
using ::kgen::badInput;
using ::kgen::Ring;
using llvm::Expected;

Expected<RingProgram> RingProgram::create(ModuleOp definition, Program program,
                                          const CompileOptions &options) {
  Expected<ResolvedSizes> sizes = resolveSizes(definition);
  if (!sizes)
    return sizes.takeError();
  auto layout = ::kgen::RingLayout::create(sizes->signature, *options.ring);
  if (!layout)
    return layout.takeError();
  // The compiler has counted on a block for each multiprocessor.
  int64_t least = std::min(program.plan.launches.front().grid.blocks,
                           options.target.multiprocessors);
  ::kgen::RingPlan plan{sizes->name, std::move(*layout), program.plan, least};
  return RingProgram{std::move(program), std::move(plan)};
}

Expected<std::unique_ptr<Ring>>
RingProgram::launch(std::unique_ptr<::kgen::Device> device,
                    ArrayRef<::kgen::TensorView> resident,
                    const ::kgen::RingOptions &options) const {
  return Ring::launch(
      plan, std::move(device),
      [&](::kgen::Device &own) { return load(program, own); }, resident,
      options);
}

Expected<RingProgram> mlir::kgen::compileRing(ModuleOp definition,
                                              ArrayRef<std::string> resident,
                                              CompileOptions options) {
  if (!options.target.isGpu)
    return badInput("a ring runs on a GPU or on the emulator, not on the CPU");
  options.ring = resident.vec();
  Expected<Program> program = compile(definition, options);
  if (!program)
    return program.takeError();
  return RingProgram::create(definition, std::move(*program), options);
}

Expected<RingRegistry> RingRegistry::open(StringRef folder) {
  RingRegistry registry;
  registry.folder = folder;
  MLIRContext context(MLIRContext::Threading::DISABLED);
  std::error_code code;
  for (llvm::sys::fs::directory_iterator file(folder, code), end;
       !code && file != end; file.increment(code)) {
    const std::string &path = file->path();
    if (!path.ends_with(".json"))
      continue;
    Expected<OwningOpRef<ModuleOp>> module = loadDefinition(path, context);
    if (!module)
      return module.takeError();
    OperatorOp op = *(*module)->getOps<OperatorOp>().begin();
    auto [known, isNew] = registry.paths.emplace(op.getName(), path);
    if (!isNew)
      return badInput("both '" + known->second + "' and '" + path +
                      "' define '" + op.getName() + "'");
  }
  if (code)
    return badInput("cannot read the folder '" + folder +
                    "': " + code.message());
  return registry;
}

std::vector<std::string> RingRegistry::getNames() const {
  auto names = llvm::make_first_range(paths);
  return {names.begin(), names.end()};
}

Expected<std::string> RingRegistry::find(StringRef name) const {
  if (auto found = paths.find(std::string_view(name)); found != paths.end())
    return found->second;
  return badInput("there is no kernel '" + name + "' in '" + folder +
                  "', which has " +
                  (paths.empty() ? "none" : llvm::join(getNames(), ", ")));
}

std::vector<::kgen::RingStatus> RingRegistry::getRunning() const {
  std::vector<::kgen::RingStatus> running = Ring::list();
  llvm::erase_if(running,
                 [&](const auto &ring) { return !paths.contains(ring.name); });
  return running;
}
