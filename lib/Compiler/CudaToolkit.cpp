#include "CudaToolkit.h"

#include "KGen/Runtime/Error.h"
#include "llvm/ADT/ScopeExit.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/IRReader/IRReader.h"
#include "llvm/Linker/Linker.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Process.h"
#include "llvm/Support/Program.h"
#include "llvm/Support/Regex.h"
#include "llvm/Support/SourceMgr.h"
#include <dlfcn.h>

using namespace llvm;
using mlir::kgen::KernelResources;

constexpr StringLiteral kPtxas = "bin/ptxas";
constexpr StringLiteral kLibdevice = "nvvm/libdevice/libdevice.10.bc";

std::string mlir::kgen::getLibraryPath() {
  Dl_info self{};
  dladdr(reinterpret_cast<void *>(&getLibraryPath), &self);
  SmallString<128> path;
  std::ignore = sys::fs::real_path(self.dli_fname, path);
  return path.str().str();
}

Expected<std::string> mlir::kgen::findInToolkit(StringRef file) {
  SmallVector<std::string> roots;
  SmallString<128> ptxas;
  if (ErrorOr<std::string> found = sys::findProgramByName("ptxas");
      found && !sys::fs::real_path(*found, ptxas))
    roots.emplace_back(sys::path::parent_path(sys::path::parent_path(ptxas)));
  if (std::optional<std::string> home = sys::Process::GetEnv("CUDA_HOME"))
    roots.push_back(*home);
  // From a wheel, this library is kgen/lib/libKGen.so among the packages.
  SmallString<128> packages(mlir::kgen::getLibraryPath() + "/../../..");
  sys::path::remove_dots(packages, /*remove_dot_dot=*/true);
  for (StringRef wheel : {"/nvidia/cu13", "/nvidia/cuda_nvcc"})
    roots.push_back((packages + wheel).str());
  roots.emplace_back("/usr/local/cuda");

  for (const std::string &root : roots)
    if (std::string path = root + "/" + file.str(); sys::fs::exists(path))
      return path;
  return ::kgen::missing(
      "the CUDA toolkit's " + file +
      " was not found; install the toolkit, and set CUDA_HOME "
      "or put its ptxas on PATH, or pip install 'kgen-compiler[cuda]'");
}

Expected<std::string> mlir::kgen::findLibdevice() {
  return findInToolkit(kLibdevice);
}

std::string mlir::kgen::identifyToolkit() {
  std::string identity;
  for (StringRef file : {kPtxas, kLibdevice}) {
    std::string path = expectedToOptional(findInToolkit(file)).value_or("");
    sys::fs::file_status status;
    if (!sys::fs::status(path, status))
      identity += formatv("{0} {1} {2}\n", path, status.getSize(),
                          status.getLastModificationTime().time_since_epoch());
  }
  return identity;
}

Error mlir::kgen::linkLibdevice(Module &module) {
  auto isFromLibdevice = [](const Function &function) {
    return function.getName().starts_with("__nv_");
  };
  if (none_of(module, isFromLibdevice))
    return Error::success();
  Expected<std::string> path = findLibdevice();
  if (!path)
    return path.takeError();
  SMDiagnostic problem;
  std::unique_ptr<Module> library =
      getLazyIRFileModule(*path, problem, module.getContext());
  if (!library)
    return ::kgen::missing("cannot read " + *path + ": " +
                           problem.getMessage());
  library->setTargetTriple(module.getTargetTriple());
  library->setDataLayout(module.getDataLayout());
  if (Linker::linkModules(module, std::move(library), Linker::LinkOnlyNeeded))
    return ::kgen::missing("cannot link " + *path);
  for (Function &function : module)
    if (isFromLibdevice(function) && !function.isDeclaration())
      function.setLinkage(GlobalValue::InternalLinkage);
  return Error::success();
}

std::vector<KernelResources> mlir::kgen::parseAssemblerLog(StringRef log) {
  Regex entry("Compiling entry function '([^']*)'");
  Regex spills("([0-9]+) bytes spill stores");
  Regex registers("Used ([0-9]+) registers");
  // A loss of speed, such as a serialised wgmma, is only "info" with a code.
  Regex warning("^ptxas (warning *|info *: \\(C[0-9]+\\))");

  std::vector<KernelResources> kernels;
  SmallVector<StringRef> warnings, groups;
  for (StringRef line : split(log, '\n')) {
    if (warning.match(line))
      warnings.push_back(line.split(':').second.trim());
    else if (entry.match(line, &groups))
      kernels.push_back({.name = groups[1].str()});
    else if (int64_t bytes = 0; !kernels.empty() &&
                                spills.match(line, &groups) &&
                                to_integer(groups[1], bytes))
      kernels.back().spillBytes += bytes;
    else if (!kernels.empty() && registers.match(line, &groups))
      to_integer(groups[1], kernels.back().registers);
  }

  // Warnings come first in the log. One that names no kernel concerns them all.
  for (StringRef text : warnings) {
    auto isNamed = [&](const KernelResources &kernel) {
      return text.contains("'" + kernel.name + "'");
    };
    bool isGeneral = none_of(kernels, isNamed);
    for (KernelResources &kernel : kernels)
      if (isGeneral || isNamed(kernel))
        kernel.warnings.push_back(text.str());
  }
  return kernels;
}

/// Empty if there is no such file.
static std::string readFile(StringRef path) {
  auto contents = MemoryBuffer::getFile(path);
  return contents ? (*contents)->getBuffer().str() : "";
}

Expected<std::string> mlir::kgen::describePtxas() {
  Expected<std::string> ptxas = findInToolkit(kPtxas);
  if (!ptxas)
    return ptxas.takeError();
  SmallString<128> log;
  if (std::error_code error = sys::fs::createTemporaryFile("kgen", "log", log))
    return ::kgen::missing("cannot make a temporary file: " + error.message());
  scope_exit removeLog([&] { (void)sys::fs::remove(log); });
  sys::ExecuteAndWait(*ptxas, {*ptxas, "--version"}, std::nullopt,
                      {StringRef(), StringRef(log), StringRef(log)});
  std::string answer = readFile(log);
  SmallVector<StringRef> groups;
  if (!Regex(", V([0-9.]+)").match(answer, &groups))
    return ::kgen::missing(*ptxas + " does not tell its version");
  return *ptxas + ", version " + groups[1].str();
}

Expected<mlir::kgen::Cubin> mlir::kgen::assemble(StringRef ptx,
                                                 const Target &target) {
  Expected<std::string> ptxas = findInToolkit(kPtxas);
  if (!ptxas)
    return ptxas.takeError();
  SmallString<128> folder;
  if (std::error_code error = sys::fs::createUniqueDirectory("kgen", folder))
    return ::kgen::missing("cannot make a temporary folder: " +
                           error.message());
  scope_exit removeFolder([&] { (void)sys::fs::remove_directories(folder); });

  std::string input = (folder + "/kernels.ptx").str();
  std::string output = (folder + "/kernels.cubin").str();
  std::string log = (folder + "/log").str();
  if (std::error_code error = sys::writeFileWithEncoding(input, ptx))
    return ::kgen::missing("cannot write " + input + ": " + error.message());

  SmallVector<StringRef> command{*ptxas, "-v", "-arch", target.name,
                                 input,  "-o", output};
  // Registers that a kernel has claimed cost it no occupancy.
  if (ptx.contains("setmaxnreg"))
    command.push_back("--register-usage-level=10");
  std::string problem;
  int status =
      sys::ExecuteAndWait(*ptxas, command, std::nullopt,
                          {StringRef(), StringRef(log), StringRef(log)},
                          /*SecondsToWait=*/0, /*MemoryLimit=*/0, &problem);
  if (status < 0)
    return ::kgen::missing("cannot run " + *ptxas + ": " + problem);
  if (status > 0)
    return ::kgen::badInput("ptxas refused the kernels:\n" + readFile(log));
  return Cubin{readFile(output), parseAssemblerLog(readFile(log))};
}
