#include "Exports.h"

#include "KGen/Compiler/Export.h"
#include "KGen/Runtime/Error.h"
#include "KGen/Runtime/Files.h"
#include "llvm/Support/Path.h"

using namespace llvm;
using mlir::ModuleOp;
using mlir::kgen::CompileOptions;

static Error writeLibrary(ModuleOp definition, const CompileOptions &options,
                          StringRef stem) {
  if (stem.ends_with(".c") || stem.ends_with(".h"))
    stem = stem.drop_back(2);
  if (stem.empty() || stem.ends_with("/"))
    return kgen::badInput("-o needs the name of the library's files");
  std::string header = stem.str() + ".h";
  Expected<mlir::kgen::LibrarySource> library = mlir::kgen::exportLibrary(
      definition, options, sys::path::filename(header));
  if (!library)
    return library.takeError();
  return kgen::replaceFiles(
      {{header, library->header}, {stem.str() + ".c", library->source}});
}

Error kgen::writeExport(ModuleOp definition, StringRef name,
                        const CompileOptions &options, StringRef path) {
  bool isCuda = name == "cuda";
  if (!isCuda && path == "-")
    return badInput("--emit " + name + " needs -o");
  if (name == "library")
    return writeLibrary(definition, options, path);
  if (isCuda && !options.schedule.empty())
    return badInput("--emit cuda prints plain loops, and takes no --schedule");
  Expected<std::string> code =
      isCuda ? mlir::kgen::exportCuda(definition, options)
             : mlir::kgen::exportProgram(definition, options);
  if (!code)
    return code.takeError();
  if (path != "-")
    return replaceFile(path, [&](raw_ostream &os) { os << *code; });
  outs() << *code;
  return Error::success();
}
