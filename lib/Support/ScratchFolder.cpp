#include "KGen/Support/ScratchFolder.h"

#include "KGen/Runtime/Error.h"
#include "llvm/ADT/SmallString.h"
#include "llvm/Support/FileSystem.h"

using namespace llvm;

namespace kgen {

Expected<std::unique_ptr<ScratchFolder>> ScratchFolder::create() {
  SmallString<128> path;
  if (std::error_code code = sys::fs::createUniqueDirectory("kgen", path))
    return missing("cannot make a temporary folder: " + code.message());
  std::ignore = sys::fs::setPermissions(path, sys::fs::owner_all);
  auto folder = std::make_unique<ScratchFolder>();
  folder->path = path.str();
  return folder;
}

ScratchFolder::~ScratchFolder() {
  std::ignore = sys::fs::remove_directories(path);
}

} // namespace kgen
