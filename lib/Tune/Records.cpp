#include "KGen/Tune/Records.h"

#include "KGen/Dialect/KGen/IR/CallOps.h"
#include "KGen/Dialect/KGen/IR/DefinitionOps.h"
#include "KGen/Dialect/KGen/Utils/Bucket.h"
#include "KGen/Runtime/Error.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/BLAKE3.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Process.h"
#include "llvm/Support/ScopedPrinter.h"

using namespace llvm;
using mlir::ModuleOp;

namespace kgen {

constexpr Database::Format recordsFormat{.contents = "tuning records",
                                         .applicationId = 0x4b47656e, // "KGen"
                                         .version = 1,
                                         .tables = R"(
    CREATE TABLE records (
      definition TEXT, sizes TEXT, device TEXT, dynamic_sizes TEXT,
      schedule TEXT NOT NULL, speedup REAL NOT NULL, steps TEXT NOT NULL,
      PRIMARY KEY (definition, sizes, device, dynamic_sizes));
    CREATE TABLE trials (kernels TEXT, device TEXT, trial TEXT NOT NULL);
    CREATE INDEX trials_by_kernels ON trials (kernels, device);)"};
constexpr StringLiteral noRecords = "none";

std::string getDigest(StringRef text) {
  return toHex(BLAKE3::hash<16>(arrayRefFromStringRef(text)),
               /*LowerCase=*/true);
}

/// Whether `op` is a view with aligned rows in their usual order, which the
/// schedule of a dense tensor suits.
static bool isSlice(mlir::Operation *op) {
  auto view = dyn_cast<mlir::kgen::ViewOp>(op);
  if (!view || view.getBroadcast() || !is_sorted(view.getOrder()))
    return false;
  mlir::StridedLayoutAttr layout = view.getLayoutAttr();
  return layout && layout.getOffset() == 0 && layout.getStrides().back() == 1;
}

RecordKey getRecordKey(ModuleOp definition, StringRef deviceName,
                       const mlir::kgen::Target &target) {
  SmallVector<std::string> sizes, dynamicSizes;
  mlir::OwningOpRef<ModuleOp> sizeless = definition.clone();
  sizeless->walk([&](mlir::Operation *op) {
    if (auto axis = dyn_cast<mlir::kgen::AxisOp>(op)) {
      int64_t size = axis.getSizeAttr().getInt();
      (axis.getDynamic() ? dynamicSizes : sizes)
          .push_back(formatv(
              "{0}={1}", axis.getName(),
              axis.getDynamic() ? mlir::kgen::findBucket(size).most : size));
      axis.setSize(0);
    } else if (isa<mlir::kgen::BucketOp>(op) || isSlice(op)) {
      op->erase();
    }
  });
  return {getDigest(to_string(*sizeless)), join(sizes, " "),
          join(dynamicSizes, " "),
          formatv("{0}, {1} x {2}", deviceName, target.multiprocessors,
                  target.name)};
}

/// Empty for none.
static std::string choosePath(StringRef given) {
  SmallString<128> path(given);
  if (path.empty())
    path = sys::Process::GetEnv("KGEN_RECORDS").value_or("");
  if (path.empty() && sys::path::cache_directory(path))
    sys::path::append(path, "kgen", "records.sqlite");
  return path == noRecords ? "" : path.str().str();
}

Expected<Records> Records::open(StringRef given, Access access) {
  std::string path = choosePath(given);
  if (access == Access::Read && !sys::fs::exists(path))
    path.clear();
  Records records;
  if (Error error =
          Database::open(path, recordsFormat).moveInto(records.database))
    return error;

  Expected<bool> isReady = records.database.hasTables();
  if (!isReady)
    return isReady.takeError();
  if (!*isReady && access == Access::Read && !path.empty())
    return open(noRecords, access);
  if (Error error = records.database.createTables())
    return error;
  return records;
}

Expected<std::optional<Record>> Records::find(const RecordKey &key) {
  Expected<Database::Rows> rows =
      database.query("SELECT schedule, speedup, steps FROM records "
                     "WHERE (definition, sizes, device, dynamic_sizes) = "
                     "(?, ?, ?, ?)",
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
  return database.transact([&]() -> Error {
    Expected<Database::Rows> removed = database.query(
        "DELETE FROM records WHERE (definition, sizes, device, dynamic_sizes, "
        "schedule) = (?, ?, ?, ?, ?)",
        {key.definition, key.sizes, key.device, key.dynamicSizes, superseded});
    if (!removed || !record)
      return removed.takeError();
    return database
        .query("INSERT INTO records VALUES (?, ?, ?, ?, ?, ?, ?) "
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
  return database
      .query("INSERT INTO trials VALUES (?, ?, ?)", {kernels, device, trial})
      .takeError();
}

Expected<std::vector<std::string>> Records::getTrials(StringRef kernels,
                                                      StringRef device) {
  Expected<Database::Rows> rows = database.query(
      "SELECT trial FROM trials WHERE kernels = ?1 AND device = "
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
