// Writing a file so that no reader, and no failure, sees half of it.

#ifndef KGEN_RUNTIME_FILES_H
#define KGEN_RUNTIME_FILES_H

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/STLFunctionalExtras.h"
#include "llvm/Support/Error.h"

namespace kgen {

/// Replaces the file at `path` with what `write` prints, whole or not at all.
/// A link is followed; a device or a pipe is written directly.
llvm::Error replaceFile(llvm::StringRef path,
                        llvm::function_ref<void(llvm::raw_ostream &)> write);

struct FileText {
  std::string path;
  llvm::StringRef text;
};

/// Replaces all of these ordinary files, or none.
llvm::Error replaceFiles(llvm::ArrayRef<FileText> files);

} // namespace kgen

#endif // KGEN_RUNTIME_FILES_H
