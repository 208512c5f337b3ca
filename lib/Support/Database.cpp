#include "KGen/Support/Database.h"

#include "KGen/Runtime/Error.h"
#include "llvm/ADT/ScopeExit.h"
#include "llvm/ADT/SmallString.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/Path.h"

#include <sqlite3.h>

using namespace llvm;

namespace kgen {

constexpr int busyMilliseconds = 30'000;

Expected<Database> Database::open(StringRef path, const Format &format) {
  Database database;
  database.format = format;
  if (!path.empty()) {
    // An absolute path is never one of SQLite's special names.
    SmallString<128> absolute(path);
    std::ignore = sys::fs::make_absolute(absolute);
    std::ignore = sys::fs::create_directories(sys::path::parent_path(absolute));
    database.path = absolute.str();
  }

  // A reader may have to roll back what a killed writer left.
  sqlite3 *handle = nullptr;
  int status = sqlite3_open_v2(
      path.empty() ? ":memory:" : database.path.c_str(), &handle,
      SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE, nullptr);
  database.handle.reset(handle, sqlite3_close);
  if (status != SQLITE_OK)
    return database.describeFailure();
  sqlite3_busy_timeout(handle, busyMilliseconds);
  return database;
}

Error Database::describeFailure() const {
  return badInput("cannot use the " + format.contents + " '" + path +
                  "': " + sqlite3_errmsg(handle.get()));
}

Expected<Database::Rows> Database::query(StringRef statement,
                                         ArrayRef<StringRef> arguments) {
  sqlite3_stmt *prepared = nullptr;
  scope_exit finalize([&] { sqlite3_finalize(prepared); });
  if (sqlite3_prepare_v2(handle.get(), statement.data(),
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

Error Database::transact(function_ref<Error()> body) {
  if (Error error = query("BEGIN IMMEDIATE").takeError())
    return error;
  Error error = body();
  if (!error)
    error = query("COMMIT").takeError();
  if (error)
    consumeError(query("ROLLBACK").takeError());
  return error;
}

Expected<bool> Database::hasTables() {
  Expected<Rows> rows =
      query("SELECT application_id, user_version, "
            "(SELECT count(*) FROM sqlite_master) "
            "FROM pragma_application_id, pragma_user_version");
  if (!rows)
    return rows.takeError();
  ArrayRef<std::string> row = rows->front();
  if (all_of(row, [](StringRef each) { return each == "0"; }))
    return false;
  if (row[0] != std::to_string(format.applicationId))
    return badInput("'" + path + "' is a database, but not of " +
                    format.contents);
  if (row[1] != std::to_string(format.version))
    return badInput(formatv("the {0} '{1}' have version {2}, but this KGen "
                            "reads version {3}",
                            format.contents, path, row[1], format.version));
  return true;
}

Error Database::createTables() {
  if (Expected<bool> isReady = hasTables(); !isReady || *isReady)
    return isReady.takeError();
  return transact([&]() -> Error {
    // Another process may have been quicker.
    if (Expected<bool> isReady = hasTables(); !isReady || *isReady)
      return isReady.takeError();
    std::string script =
        formatv("PRAGMA application_id = {0}; PRAGMA user_version = {1}; {2}",
                format.applicationId, format.version, format.tables);
    if (sqlite3_exec(handle.get(), script.c_str(), nullptr, nullptr, nullptr))
      return describeFailure();
    return Error::success();
  });
}

} // namespace kgen
