#ifndef KGEN_SUPPORT_SCRATCHFOLDER_H
#define KGEN_SUPPORT_SCRATCHFOLDER_H

#include "llvm/Support/Error.h"

namespace kgen {

/// A new folder of this user's alone, which is removed with all that is in it.
class ScratchFolder {
public:
  static llvm::Expected<std::unique_ptr<ScratchFolder>> create();
  ScratchFolder() = default;
  ScratchFolder(const ScratchFolder &) = delete;
  ~ScratchFolder();

  std::string operator/(llvm::StringRef name) const {
    return (path + "/" + name).str();
  }

private:
  std::string path;
};

} // namespace kgen

#endif // KGEN_SUPPORT_SCRATCHFOLDER_H
