#include "History.h"

#include "KGen/Runtime/Error.h"
#include "KGen/Runtime/Files.h"
#include "KGen/Support/ForeignText.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/WithColor.h"

using namespace llvm;

namespace kgen::serve {

constexpr size_t mostRecordBytes = 64 << 20;

Expected<History> History::open(StringRef folder) {
  if (folder.empty())
    return History(folder);
  std::error_code code = sys::fs::create_directories(
      folder, /*IgnoreExisting=*/true, sys::fs::owner_all);
  if (!code && !sys::fs::is_directory(folder))
    code = std::make_error_code(std::errc::not_a_directory);
  if (code)
    return badInput("cannot keep the history in '" + folder + "': " +
                    code.message() + "; give --history a folder, or none");
  return History(folder);
}

std::string History::getPath(StringRef id) const {
  return (folder + "/" + id + ".json").str();
}

static Expected<json::Object> readRecord(StringRef path) {
  Expected<std::string> text = readFile(path, mostRecordBytes);
  if (!text)
    return text.takeError();
  Expected<json::Value> value = parseJson(*text);
  if (!value)
    return value.takeError();
  json::Object *record = value->getAsObject();
  if (!record || record->getInteger("version") != History::version)
    return badInput("it is no run of version " + Twine(History::version));
  StringRef id = sys::path::stem(path);
  if (record->getString("id") != id || !all_of(id, isHexDigit) ||
      record->getString("kind") != "run" || !record->getNumber("created") ||
      !record->getString("state") || !record->getObject("request") ||
      !record->getArray("log"))
    return badInput("it is damaged");
  return std::move(*record);
}

std::vector<json::Object> History::load() const {
  std::vector<json::Object> records;
  if (folder.empty())
    return records;
  std::error_code code;
  for (sys::fs::directory_iterator file(folder, code), end;
       !code && file != end; file.increment(code)) {
    if (sys::path::extension(file->path()) != ".json")
      continue;
    if (Expected<json::Object> record = readRecord(file->path()))
      records.push_back(std::move(*record));
    else
      WithColor::warning(errs(), "kgen-serve")
          << "skipping " << file->path() << ": " << toString(record.takeError())
          << '\n';
  }
  sort(records, [](const json::Object &a, const json::Object &b) {
    return a.getNumber("created") < b.getNumber("created");
  });
  return records;
}

Error History::save(json::Object record) const {
  if (folder.empty())
    return Error::success();
  return replaceFile(getPath(*record.getString("id")), [&](raw_ostream &os) {
    os << json::Value(std::move(record)) << '\n';
  });
}

Error History::remove(StringRef id) const {
  if (folder.empty())
    return Error::success();
  return withContext("cannot remove " + getPath(id),
                     errorCodeToError(sys::fs::remove(getPath(id))));
}

} // namespace kgen::serve
