#include "KGen/Runtime/Files.h"

#include "KGen/Runtime/Error.h"
#include "llvm/ADT/SmallString.h"
#include "llvm/Support/FileSystem.h"

using namespace llvm;

namespace kgen {

using Writer = function_ref<void(raw_ostream &)>;

static Error writeAndFlush(raw_fd_ostream &stream, Writer write) {
  write(stream);
  stream.flush();
  std::error_code code = stream.error();
  // A stream that is destroyed with an error aborts the process.
  stream.clear_error();
  return errorCodeToError(code);
}

static Error writeDirectly(StringRef path, Writer write) {
  std::error_code code;
  raw_fd_ostream stream(path, code);
  return code ? errorCodeToError(code) : writeAndFlush(stream, write);
}

/// `llvm::writeToOutput` would keep a file that a full disk has cut short.
static Error writeAndRename(StringRef path, Writer write) {
  SmallString<128> target;
  if (sys::fs::real_path(path, target))
    target = path;
  auto file = sys::fs::TempFile::create(target + ".%%%%%%.tmp");
  if (!file)
    return file.takeError();
  if (ErrorOr<sys::fs::perms> permissions = sys::fs::getPermissions(target))
    std::ignore = sys::fs::setPermissions(file->FD, *permissions);
  raw_fd_ostream stream(file->FD, /*shouldClose=*/false);
  if (Error error = writeAndFlush(stream, write))
    return joinErrors(std::move(error), file->discard());
  return file->keep(target);
}

Error replaceFile(StringRef path, Writer write) {
  bool isSpecial = sys::fs::exists(path) && !sys::fs::is_regular_file(path);
  return withContext("cannot write '" + path + "'",
                     isSpecial ? writeDirectly(path, write)
                               : writeAndRename(path, write));
}

} // namespace kgen
