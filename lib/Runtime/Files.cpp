#include "KGen/Runtime/Files.h"

#include "KGen/Runtime/Error.h"
#include "llvm/ADT/SmallString.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"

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

static std::string followLinks(StringRef path) {
  SmallString<128> target;
  return sys::fs::real_path(path, target) ? path.str() : target.str().str();
}

/// `llvm::writeToOutput` would keep a file that a full disk has cut short.
static Expected<sys::fs::TempFile> writeDraft(StringRef target, Writer write) {
  auto file = sys::fs::TempFile::create(target + ".%%%%%%.tmp");
  if (!file)
    return file.takeError();
  if (ErrorOr<sys::fs::perms> permissions = sys::fs::getPermissions(target))
    std::ignore = sys::fs::setPermissions(file->FD, *permissions);
  raw_fd_ostream stream(file->FD, /*shouldClose=*/false);
  if (Error error = writeAndFlush(stream, write))
    return joinErrors(std::move(error), file->discard());
  return file;
}

static Error writeAndRename(StringRef path, Writer write) {
  std::string target = followLinks(path);
  Expected<sys::fs::TempFile> draft = writeDraft(target, write);
  return draft ? draft->keep(target) : draft.takeError();
}

static bool isSpecial(StringRef path) {
  return sys::fs::exists(path) && !sys::fs::is_regular_file(path);
}

Error replaceFile(StringRef path, Writer write) {
  return withContext("cannot write '" + path + "'",
                     isSpecial(path) ? writeDirectly(path, write)
                                     : writeAndRename(path, write));
}

namespace {
/// A file's next text, ready to take its place, and what that is now.
struct Replacement {
  std::string target;
  sys::fs::TempFile draft;
  ErrorOr<std::unique_ptr<MemoryBuffer>> old;

  Error undo() const {
    if (!old)
      return errorCodeToError(sys::fs::remove(target));
    return writeAndRename(target,
                          [&](raw_ostream &os) { os << (*old)->getBuffer(); });
  }
};
} // namespace

static Error prepare(const FileText &file, std::vector<Replacement> &all) {
  if (isSpecial(file.path))
    return badInput("it is no ordinary file");
  std::string target = followLinks(file.path);
  auto draft = writeDraft(target, [&](raw_ostream &os) { os << file.text; });
  if (!draft)
    return draft.takeError();
  all.push_back({target, std::move(*draft), MemoryBuffer::getFile(target)});
  return Error::success();
}

Error replaceFiles(ArrayRef<FileText> files) {
  std::vector<Replacement> all;
  auto abandon = [&](const FileText &file, Error error, size_t kept) {
    for (auto [index, each] : enumerate(all))
      consumeError(index < kept ? each.undo() : each.draft.discard());
    return withContext("cannot write '" + file.path + "'", std::move(error));
  };
  for (const FileText &file : files)
    if (Error error = prepare(file, all))
      return abandon(file, std::move(error), 0);
  for (auto [index, each] : enumerate(all))
    if (Error error = each.draft.keep(each.target))
      return abandon(files[index], std::move(error), index);
  return Error::success();
}

} // namespace kgen
