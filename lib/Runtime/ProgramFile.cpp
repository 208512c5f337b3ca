#include "KGen/Runtime/ProgramFile.h"

#include "KGen/Runtime/Archive.h"
#include "KGen/Runtime/Error.h"
#include "KGen/Version.h"
#include "llvm/Support/xxhash.h"

using namespace llvm;

namespace kgen {

constexpr StringLiteral magic = "KGen program\n";

/// Differs whenever a field is added to, or taken from, what a file holds.
static uint64_t getFormat() {
  archive::Outliner outline;
  outline(ProgramFile());
  return xxh3_64bits(KGEN_VERSION + outline.text);
}

std::string ProgramFile::write() const {
  archive::Writer body, head;
  body(*this);
  head(getFormat());
  head(xxh3_64bits(body.bytes));
  return magic.str() + head.bytes + body.bytes;
}

Expected<ProgramFile> ProgramFile::read(StringRef bytes) {
  if (!bytes.consume_front(magic))
    return badInput("it is no program; kgen-run --emit program writes one");
  archive::Reader reader{bytes};
  uint64_t format = 0, checksum = 0;
  reader(format);
  reader(checksum);
  if (reader.hasFailed || checksum != xxh3_64bits(reader.rest))
    return badInput("it is damaged");
  if (format != getFormat())
    return badInput("another version of KGen wrote it; this is " KGEN_VERSION);
  ProgramFile file;
  reader(file);
  if (reader.hasFailed)
    return badInput("it is damaged");
  return file;
}

Error ProgramFile::check(ArrayRef<int64_t> axes) const {
  for (auto [name, size] : zip_equal(plan.signature.dynamicAxes, axes))
    if (size < 0)
      return badInput("axis '" + name + "' is negative");
  for (const SizeRule &rule : rules) {
    int64_t lhs = 0, rhs = 0;
    if (Error error = rule.lhs.evaluate(axes).moveInto(lhs))
      return error;
    if (Error error = rule.rhs.evaluate(axes).moveInto(rhs))
      return error;
    if (lhs != rhs)
      return badInput(rule.complaint);
  }
  return Error::success();
}

} // namespace kgen
