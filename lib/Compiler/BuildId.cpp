#include "BuildId.h"

#include "llvm/ADT/ArrayRef.h"
#include "llvm/Support/ErrorHandling.h"
#include "llvm/Support/MathExtras.h"
#include <elf.h>

using namespace llvm;

/// The linker points this at the start of the object that it is used in.
// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" __attribute__((visibility("hidden"))) const char __ehdr_start[];

static StringRef findBuildId(StringRef notes, uint64_t alignment) {
  while (notes.size() >= sizeof(Elf64_Nhdr)) {
    const auto &note = *reinterpret_cast<const Elf64_Nhdr *>(notes.data());
    size_t start = alignTo(sizeof(note) + note.n_namesz, alignment);
    if (note.n_type == NT_GNU_BUILD_ID)
      return notes.substr(start, note.n_descsz);
    notes = notes.substr(alignTo(start + note.n_descsz, alignment));
  }
  return {};
}

StringRef mlir::kgen::getBuildId() {
  const auto &header = *reinterpret_cast<const Elf64_Ehdr *>(__ehdr_start);
  ArrayRef segments(
      reinterpret_cast<const Elf64_Phdr *>(__ehdr_start + header.e_phoff),
      header.e_phnum);
  // Notes lie in the first loaded segment, where offsets are as in the file.
  for (const Elf64_Phdr &segment : segments)
    if (segment.p_type == PT_NOTE)
      if (StringRef id =
              findBuildId({__ehdr_start + segment.p_offset, segment.p_filesz},
                          segment.p_align);
          !id.empty())
        return id;
  reportFatalInternalError("KGen must be linked with --build-id");
}
