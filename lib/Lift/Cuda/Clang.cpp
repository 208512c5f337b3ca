#include "Clang.h"

#include "KGen/Runtime/Error.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/Process.h"

#include <dlfcn.h>

using namespace llvm;

namespace kgen::lift {

Expected<Clang> Clang::load() {
  std::string name =
      sys::Process::GetEnv("KGEN_LIBCLANG").value_or("libclang-22.so.22");
  void *library = dlopen(name.c_str(), RTLD_NOW);
  if (!library)
    return missing(Twine("reading CUDA needs libclang; install libclang1-22, "
                         "or name the library in KGEN_LIBCLANG: ") +
                   dlerror());
  Clang clang;
#define KGEN_BIND(function)                                                    \
  clang.function = reinterpret_cast<decltype(clang.function)>(                 \
      dlsym(library, "clang_" #function));                                     \
  if (!clang.function)                                                         \
    return missing(name + " is no libclang of version 17 or later");
  KGEN_CLANG_FUNCTIONS(KGEN_BIND)
#undef KGEN_BIND
  return clang;
}

std::string Clang::take(CXString string) const {
  std::string text = StringRef(getCString(string)).str();
  disposeString(string);
  return text;
}

std::string Clang::getName(CXCursor cursor) const {
  return take(getCursorSpelling(cursor));
}

std::vector<CXCursor> Clang::getChildren(CXCursor cursor) const {
  std::vector<CXCursor> children;
  visitChildren(
      cursor,
      [](CXCursor child, CXCursor, CXClientData found) {
        static_cast<std::vector<CXCursor> *>(found)->push_back(child);
        return CXChildVisit_Continue;
      },
      &children);
  return children;
}

bool Clang::hasChild(CXCursor cursor, CXCursorKind kind) const {
  return any_of(getChildren(cursor),
                [&](CXCursor child) { return child.kind == kind; });
}

Position Clang::locate(CXSourceLocation location) const {
  Position at;
  getExpansionLocation(location, &at.file, &at.line, &at.column, &at.offset);
  return at;
}

std::pair<Position, Position> Clang::locate(CXSourceRange range) const {
  return {locate(getRangeStart(range)), locate(getRangeEnd(range))};
}

bool Clang::isInPrelude(const Position &position) const {
  return !position.file || take(getFileName(position.file)) == preludePath;
}

std::string Clang::describe(const Position &position) const {
  return formatv("{0}:{1}:{2}", take(getFileName(position.file)), position.line,
                 position.column);
}

} // namespace kgen::lift
