#include "KGen/Tune/Records.h"

#include "KGen/Dialect/KGen/IR/DefinitionOps.h"
#include "KGen/Runtime/Error.h"
#include "llvm/ADT/ScopeExit.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/BLAKE3.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Process.h"
#include "llvm/Support/ScopedPrinter.h"

#include <sqlite3.h>

using namespace llvm;
using mlir::ModuleOp;

namespace kgen {

constexpr StringLiteral formatVersion = "1";
/// "KGen" in ASCII, which tells our files from other programs'.
constexpr StringLiteral applicationId = "1262970222";
constexpr StringLiteral noRecords = "none";
constexpr int busyMilliseconds = 30'000;

std::string getDigest(StringRef text) {
  return toHex(BLAKE3::hash<16>(arrayRefFromStringRef(text)),
               /*LowerCase=*/true);
}

RecordKey getRecordKey(ModuleOp definition, StringRef deviceName,
                       const mlir::kgen::Target &target) {
  SmallVector<std::string> sizes, dynamicSizes;
  mlir::OwningOpRef<ModuleOp> sizeless = definition.clone();
  sizeless->walk([&](mlir::kgen::AxisOp axis) {
    (axis.getDynamic() ? dynamicSizes : sizes)
        .push_back(formatv("{0}={1}", axis.getName(), axis.getSize()));
    axis.setSize(0);
  });
  return {getDigest(to_string(*sizeless)), join(sizes, " "),
          join(dynamicSizes, " "),
          formatv("{0}, {1} x {2}", deviceName, target.multiprocessors,
                  target.name)};
}

/// Empty for none. An absolute path is never one of SQLite's special names.
static std::string choosePath(StringRef given) {
  SmallString<128> path(given);
  if (path.empty())
    path = sys::Process::GetEnv("KGEN_RECORDS").value_or("");
  if (path.empty() && sys::path::cache_directory(path))
    sys::path::append(path, "kgen", "records.sqlite");
  if (path.empty() || path == noRecords)
    return "";
  std::ignore = sys::fs::make_absolute(path);
  return path.str().str();
}

Expected<Records> Records::open(StringRef path, Access access) {
  Records records;
  records.path = choosePath(path);
  if (access == Access::Read && !sys::fs::exists(records.path))
    records.path.clear();
  if (!records.path.empty())
    std::ignore =
        sys::fs::create_directories(sys::path::parent_path(records.path));

  // A reader may have to roll back what a killed writer left.
  sqlite3 *handle = nullptr;
  int status = sqlite3_open_v2(
      records.path.empty() ? ":memory:" : records.path.c_str(), &handle,
      SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE, nullptr);
  records.database.reset(handle, sqlite3_close);
  if (status != SQLITE_OK)
    return records.describeFailure();
  sqlite3_busy_timeout(handle, busyMilliseconds);

  Expected<bool> isReady = records.hasTables();
  if (!isReady)
    return isReady.takeError();
  if (*isReady)
    return records;
  if (access == Access::Read && !records.path.empty())
    return open(noRecords, access);
  if (Error error = records.transact([&] { return records.createTables(); }))
    return error;
  return records;
}

Error Records::describeFailure() const {
  return badInput("cannot use the tuning records '" + path +
                  "': " + sqlite3_errmsg(database.get()));
}

Expected<Records::Rows> Records::query(StringRef statement,
                                       ArrayRef<StringRef> arguments) {
  sqlite3_stmt *prepared = nullptr;
  scope_exit finalize([&] { sqlite3_finalize(prepared); });
  if (sqlite3_prepare_v2(database.get(), statement.data(),
                         static_cast<int>(statement.size()), &prepared,
                         nullptr) != SQLITE_OK)
    return describeFailure();
  for (auto [index, text] : enumerate(arguments))
    sqlite3_bind_text(prepared, static_cast<int>(index) + 1,
                      text.empty() ? "" : text.data(),
                      static_cast<int>(text.size()), SQLITE_STATIC);
  Rows rows;
  int status = 0;
  while ((status = sqlite3_step(prepared)) == SQLITE_ROW) {
    std::vector<std::string> &row = rows.emplace_back();
    for (int column = 0; column < sqlite3_column_count(prepared); ++column)
      row.emplace_back(StringRef(reinterpret_cast<const char *>(
          sqlite3_column_text(prepared, column))));
  }
  if (status != SQLITE_DONE)
    return describeFailure();
  return rows;
}

Error Records::transact(function_ref<Error()> body) {
  if (Error error = query("BEGIN IMMEDIATE").takeError())
    return error;
  Error error = body();
  if (!error)
    error = query("COMMIT").takeError();
  if (error)
    consumeError(query("ROLLBACK").takeError());
  return error;
}

/// False for an empty file. Any other that is not ours is an error.
Expected<bool> Records::hasTables() {
  Expected<Rows> rows =
      query("SELECT application_id, user_version, "
            "(SELECT count(*) FROM sqlite_master) "
            "FROM pragma_application_id, pragma_user_version");
  if (!rows)
    return rows.takeError();
  ArrayRef<std::string> row = rows->front();
  if (all_of(row, [](StringRef each) { return each == "0"; }))
    return false;
  if (row[0] != applicationId)
    return badInput("'" + path + "' is a database, but not of tuning records");
  if (row[1] != formatVersion)
    return badInput(formatv("the tuning records '{0}' have version {1}, but "
                            "this KGen reads version {2}",
                            path, row[1], formatVersion));
  return true;
}

Error Records::createTables() {
  // Another tuner may have been quicker.
  Expected<bool> isReady = hasTables();
  if (!isReady || *isReady)
    return isReady.takeError();
  std::string script = formatv(R"(
    PRAGMA application_id = {0};
    PRAGMA user_version = {1};
    CREATE TABLE records (
      definition TEXT, sizes TEXT, device TEXT, dynamic_sizes TEXT,
      schedule TEXT NOT NULL, speedup REAL NOT NULL, steps TEXT NOT NULL,
      PRIMARY KEY (definition, sizes, device, dynamic_sizes));
    CREATE TABLE trials (kernels TEXT, device TEXT, trial TEXT NOT NULL);
    CREATE INDEX trials_by_kernels ON trials (kernels, device);)",
                               applicationId, formatVersion);
  if (sqlite3_exec(database.get(), script.c_str(), nullptr, nullptr, nullptr))
    return describeFailure();
  return Error::success();
}

Expected<std::optional<Record>> Records::find(const RecordKey &key) {
  Expected<Rows> rows =
      query("SELECT schedule, speedup, steps FROM records "
            "WHERE (definition, sizes, device) = (?, ?, ?) "
            "ORDER BY dynamic_sizes = ? DESC, rowid DESC LIMIT 1",
            {key.definition, key.sizes, key.device, key.dynamicSizes});
  if (!rows)
    return rows.takeError();
  if (rows->empty())
    return std::nullopt;
  Record record{.schedule = rows->front()[0], .steps = rows->front()[2]};
  to_float(rows->front()[1], record.speedup);
  return record;
}

Error Records::replace(const RecordKey &key, StringRef superseded,
                       const std::optional<Record> &record) {
  return transact([&]() -> Error {
    Expected<Rows> removed = query(
        "DELETE FROM records WHERE (definition, sizes, device, dynamic_sizes, "
        "schedule) = (?, ?, ?, ?, ?)",
        {key.definition, key.sizes, key.device, key.dynamicSizes, superseded});
    if (!removed || !record)
      return removed.takeError();
    return query("INSERT INTO records VALUES (?, ?, ?, ?, ?, ?, ?) "
                 "ON CONFLICT DO UPDATE SET (schedule, speedup, steps) = "
                 "(excluded.schedule, excluded.speedup, excluded.steps) "
                 "WHERE excluded.speedup > speedup",
                 {key.definition, key.sizes, key.device, key.dynamicSizes,
                  record->schedule, std::to_string(record->speedup),
                  record->steps})
        .takeError();
  });
}

Error Records::addTrial(StringRef kernels, StringRef device, StringRef trial) {
  return query("INSERT INTO trials VALUES (?, ?, ?)", {kernels, device, trial})
      .takeError();
}

Expected<std::vector<std::string>> Records::getTrials(StringRef kernels,
                                                      StringRef device) {
  Expected<Rows> rows =
      query("SELECT trial FROM trials WHERE kernels = ?1 AND device = "
            "coalesce(nullif(?2, ''), (SELECT device FROM trials WHERE kernels "
            "= ?1 ORDER BY rowid DESC)) ORDER BY rowid",
            {kernels, device});
  if (!rows)
    return rows.takeError();
  std::vector<std::string> trials;
  for (std::vector<std::string> &row : *rows)
    trials.push_back(std::move(row.front()));
  return trials;
}

/// Empty if there is no record.
static Expected<std::string> findSchedule(ModuleOp definition,
                                          const Device &device,
                                          mlir::kgen::CompileOptions options,
                                          StringRef path) {
  Expected<Records> records = Records::open(path, Records::Access::Read);
  if (!records)
    return records.takeError();
  if (records->getPath().empty())
    return "";
  Expected<std::optional<Record>> record = records->find(
      getRecordKey(definition, device.getFacts().name, options.target));
  if (!record)
    return record.takeError();
  if (!*record)
    return "";
  options.schedule = (*record)->schedule;
  options.onWarning = nullptr;
  if (Error error =
          emit(definition, mlir::kgen::Artifact::NVVM, options).takeError())
    return withContext("the tuning record in '" + records->getPath() +
                           "' no longer applies",
                       std::move(error));
  return options.schedule;
}

bool applyRecord(ModuleOp definition, const Device &device,
                 mlir::kgen::CompileOptions &options, StringRef path) {
  if (!options.schedule.empty())
    return false;
  if (Error error = findSchedule(definition, device, options, path)
                        .moveInto(options.schedule)) {
    std::string reason = toString(std::move(error));
    if (options.onWarning)
      options.onWarning("remark: using the heuristic's schedule: " + reason);
  }
  return !options.schedule.empty();
}

} // namespace kgen
