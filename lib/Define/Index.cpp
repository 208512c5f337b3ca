#include "Index.h"

#include "KGen/Support/ForeignText.h"
#include "Passages.h"
#include "Terms.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

#include <map>

using namespace llvm;

namespace kgen {

constexpr size_t mostQueryTerms = 256;

/// A change to the passages or their terms needs a new version.
constexpr Database::Format indexFormat{.contents = "indexed sources",
                                       .applicationId = 0x4b476978, // "KGix"
                                       .version = 1,
                                       .tables = R"(
    CREATE TABLE sources (source TEXT PRIMARY KEY, version TEXT, note TEXT);
    CREATE TABLE documents (
      source TEXT, document TEXT, stamp TEXT, PRIMARY KEY (source, document));
    CREATE TABLE passages (
      number INTEGER PRIMARY KEY, source TEXT, document TEXT, id TEXT,
      is_definition INTEGER, name TEXT, description TEXT, link TEXT, body TEXT,
      text TEXT);
    CREATE INDEX passages_by_document ON passages (source, document);
    CREATE VIRTUAL TABLE terms USING fts5 (
      name, keywords, description, body, tokenize = porter);

    CREATE TRIGGER forget_source AFTER DELETE ON sources BEGIN
      DELETE FROM documents WHERE source = old.source; END;
    CREATE TRIGGER forget_document AFTER DELETE ON documents BEGIN
      DELETE FROM passages
      WHERE (source, document) = (old.source, old.document); END;
    CREATE TRIGGER forget_passage AFTER DELETE ON passages BEGIN
      DELETE FROM terms WHERE rowid = old.number; END;)"};

constexpr StringLiteral hitColumns =
    "id, p.name, p.description, coalesce(p.body, text), link, "
    " text, is_definition";

/// Takes the start of a row of `hitColumns`. The snippet is the whole body.
static Hit readHit(ArrayRef<std::string> row) {
  return {row[0], row[1], row[2], row[3], row[4], row[5], row[6] == "1"};
}

Expected<Index> Index::open(StringRef path) {
  Index index;
  if (Error error = Database::open(path, indexFormat).moveInto(index.database))
    return error;
  if (Error error = index.database.createTables())
    return error;
  return index;
}

Error Index::keepOnly(ArrayRef<std::string> sources) {
  return database
      .query("DELETE FROM sources "
             "WHERE source NOT IN (SELECT value FROM json_each(?))",
             {printJson(json::Array(sources))})
      .takeError();
}

Expected<std::optional<Index::State>> Index::getState(StringRef source) {
  Expected<Database::Rows> rows = database.query(
      "SELECT version, note FROM sources WHERE source = ?", {source});
  if (!rows)
    return rows.takeError();
  if (rows->empty())
    return std::nullopt;
  return State{rows->front()[0], rows->front()[1]};
}

/// No compound spans a comma.
static std::string joinTerms(StringRef text) {
  std::string terms;
  for (StringRef phrase : split(text, ','))
    terms += join(getTerms(phrase), " ") + " ";
  return terms;
}

Error Index::add(StringRef source, const Document &document) {
  // It may have gone since it was listed; the next search tries again.
  std::optional<std::string> text = expectedToOptional(readDocument(document));
  if (!text)
    return Error::success();
  for (const Passage &passage : getPassages(document.link, *text)) {
    bool isDefinition = passage.line == 0;
    std::string link = document.link;
    if (!isDefinition)
      link += (document.anchor + Twine(passage.line)).str();
    if (Error error =
            database
                .query("INSERT INTO passages "
                       "VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, nullif(?8, ?9), ?9)",
                       {source, document.link,
                        document.path.empty() ? passage.name : link,
                        isDefinition ? "1" : "0", passage.name,
                        passage.description, link, passage.body, passage.text})
                .takeError())
      return error;
    if (Error error =
            database
                .query("INSERT INTO terms (rowid, name, keywords, description, "
                       "body) VALUES (last_insert_rowid(), ?, ?, ?, ?)",
                       {joinTerms(passage.name), joinTerms(passage.keywords),
                        joinTerms(passage.description),
                        joinTerms(passage.body)})
                .takeError())
      return error;
  }
  return database
      .query("INSERT INTO documents VALUES (?, ?, ?)",
             {source, document.link, document.stamp})
      .takeError();
}

Error Index::update(StringRef source, StringRef version,
                    const Listing &listing) {
  Expected<Database::Rows> known = database.query(
      "SELECT document, stamp FROM documents WHERE source = ?", {source});
  if (!known)
    return known.takeError();
  StringMap<const Document *> unread;
  for (const Document &document : listing.documents)
    unread[document.link] = &document;

  for (ArrayRef<std::string> row : *known) {
    if (const Document *now = unread.lookup(row[0]);
        now && now->stamp == row[1])
      unread.erase(row[0]);
    else if (Error error = database
                               .query("DELETE FROM documents "
                                      "WHERE (source, document) = (?, ?)",
                                      {source, row[0]})
                               .takeError())
      return error;
  }
  for (const auto &entry : unread)
    if (Error error = add(source, *entry.second))
      return error;
  return database
      .query("INSERT INTO sources VALUES (?1, ?2, ?3) "
             "ON CONFLICT DO UPDATE SET (version, note) = (?2, ?3)",
             {source, version, listing.note})
      .takeError();
}

/// BM25 does not mind what a hit has besides the request's terms, so it would
/// as soon give "softmax_backward" for "softmax" as "softmax" itself.
static double getShareAskedFor(StringRef name, const StringSet<> &asked) {
  std::vector<std::string> words = getWords(name);
  auto isAsked = [&](StringRef text) {
    return any_of(getTerms(text),
                  [&](StringRef term) { return asked.contains(term); });
  };
  if (words.empty())
    return 0;
  if (asked.contains(join(words, "")))
    return 1;
  return static_cast<double>(count_if(words, isAsked)) /
         static_cast<double>(words.size());
}

Expected<std::vector<Hit>> Index::rank(StringRef request, size_t count) {
  StringSet<> asked;
  SmallVector<std::string> quoted;
  for (const std::string &term : getTerms(request))
    if (quoted.size() < mostQueryTerms && asked.insert(term).second)
      quoted.push_back('"' + term + '"');
  std::vector<Hit> hits;
  if (quoted.empty())
    return hits;

  std::multimap<double, Hit, std::greater<>> scored;
  size_t definitions = 0;
  StringSet<> links;
  for (StringRef isDefinition : {"1", "0"}) {
    Expected<Database::Rows> rows = database.query(
        formatv("SELECT {0}, -bm25(terms, 2, 1.5, 1, 0.3) AS score "
                "FROM terms JOIN passages AS p ON number = terms.rowid "
                "WHERE terms MATCH ? AND is_definition = ? "
                "ORDER BY score DESC, link LIMIT 100",
                hitColumns)
            .str(),
        {join(quoted, " OR "), isDefinition});
    if (!rows)
      return rows.takeError();
    for (ArrayRef<std::string> row : *rows) {
      double score = 0;
      to_float(row.back(), score);
      Hit hit = readHit(row);
      // One source may lie inside another.
      if (!links.insert(hit.link).second)
        continue;
      definitions += hit.isDefinition;
      scored.emplace(score * (3 + getShareAskedFor(hit.name, asked)), hit);
    }
  }

  size_t placesForCode = count - std::min(count / 2, definitions);
  for (Hit &hit : make_second_range(scored)) {
    if (hits.size() == count || (!hit.isDefinition && placesForCode == 0))
      continue;
    placesForCode -= !hit.isDefinition;
    hit.snippet = getSnippet(hit.snippet, asked);
    hits.push_back(std::move(hit));
  }
  return hits;
}

Expected<std::optional<Hit>> Index::find(StringRef id) {
  Expected<Database::Rows> rows = database.query(
      formatv("SELECT {0} FROM passages AS p WHERE ? IN (id, link)", hitColumns)
          .str(),
      {id});
  if (!rows)
    return rows.takeError();
  if (rows->empty())
    return std::nullopt;
  return readHit(rows->front());
}

} // namespace kgen
