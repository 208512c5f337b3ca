// Tells a file's device code from its host code.

#ifndef KGEN_LIFT_CUDA_DEVICECODE_H
#define KGEN_LIFT_CUDA_DEVICECODE_H

#include "Clang.h"

#include <map>

namespace kgen::lift {

class DeviceCode {
public:
  DeviceCode(const Clang &clang, CXTranslationUnit unit);

  /// The definitions of `__global__` functions, by their qualified names.
  const std::map<std::string, CXCursor> &getKernels() const { return kernels; }

  /// Whether a position lies in a declaration that a kernel may need, and
  /// whether in one that only the host does.
  bool isOnDevice(const Position &position) const;
  bool isOnHost(const Position &position) const;

  /// The headers that were not found.
  const std::vector<std::string> &getAbsentHeaders() const { return absent; }

  /// A file's directives and device code, with the headers that were found
  /// written out.
  std::string extract(CXFile file);

private:
  struct Span {
    CXFile file;
    unsigned begin, end;

    bool contains(const Position &position) const;
  };

  void classify(CXCursor parent, const std::string &scope);
  bool isForDevice(CXCursor cursor) const;
  Span getSpan(CXCursor cursor) const;
  std::vector<Span> getTokens(CXFile file, size_t size) const;
  std::string extractDirective(const Span &span, llvm::StringRef text);

  const Clang &clang;
  CXTranslationUnit unit;
  std::map<std::string, CXCursor> kernels;
  std::vector<Span> device, host, scopes;
  std::vector<std::pair<Span, CXFile>> inclusions;
  std::vector<std::string> absent;
  std::vector<CXFile> extracted;
};

} // namespace kgen::lift

#endif // KGEN_LIFT_CUDA_DEVICECODE_H
