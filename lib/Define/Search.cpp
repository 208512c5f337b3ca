#include "KGen/Define/Search.h"

#include "Index.h"
#include "KGen/Runtime/Error.h"
#include "llvm/ADT/SmallString.h"
#include "llvm/Support/Path.h"

using namespace llvm;

namespace kgen {

constexpr size_t mostSources = 16;
constexpr int64_t mostHits = 100;

namespace {
/// Its errors are the index's. Those of the sources are kept aside.
struct Search {
  Error run(StringRef indexPath);
  Error refresh(Index &index, const Source &source, bool isRequired);
  Error lookUp(Index &index);

  StringRef request;
  const SearchOptions &options;
  /// The library, then those of `options.sources`, then the listed ones.
  ArrayRef<Source> sources;

  Found found = {};
  std::optional<Failure> unreadable = {};
};
} // namespace

Error Search::refresh(Index &index, const Source &source, bool isRequired) {
  std::string name = source.getName();
  auto state = index.getState(name);
  if (!state)
    return state.takeError();

  Expected<std::string> version = source.getVersion();
  Error fault = version.takeError();
  std::string note = *state ? (*state)->note : "";
  Listing listing;
  if (!fault &&
      (version->empty() || !*state || (*state)->version != *version)) {
    fault = source.list().moveInto(listing);
    note = listing.note;
    // A folder that has gone leaves nothing to link to.
    if (!fault || source.kind == Source::Kind::Folder)
      if (Error error = index.update(name, *version, listing))
        return joinErrors(std::move(error), std::move(fault));
  }
  if (!note.empty())
    found.notes.push_back("only a part of '" + name + "' is searched: " + note);
  if (!fault)
    return Error::success();

  bool isRepository = source.kind == Source::Kind::Repository;
  Failure failure = takeFailure(withContext(
      Twine("cannot read the ") + (isRepository ? "repository" : "folder") +
          " '" + name + "'",
      std::move(fault)));
  if (*state && isRepository)
    found.notes.push_back("searching an earlier copy: " + failure.text);
  else if (isRequired && !unreadable)
    unreadable = failure;
  else
    found.notes.push_back(failure.text);
  return Error::success();
}

Error Search::lookUp(Index &index) {
  for (const std::string &id : options.ids) {
    Expected<std::optional<Hit>> hit = index.find(id);
    if (!hit)
      return hit.takeError();
    if (*hit)
      found.named.push_back(std::move(**hit));
  }
  return index.rank(request, options.hits).moveInto(found.hits);
}

Error Search::run(StringRef indexPath) {
  found = {};
  unreadable.reset();
  Expected<Index> index = Index::open(indexPath);
  if (!index)
    return index.takeError();
  // The lookup is inside too, since the next process may list other sources.
  return index->transact([&]() -> Error {
    if (Error error = index->keepOnly(
            to_vector(map_range(sources, std::mem_fn(&Source::getName)))))
      return error;
    for (auto [position, source] : enumerate(sources))
      if (Error error =
              refresh(*index, source, position <= options.sources.size()))
        return error;
    return lookUp(*index);
  });
}

static Expected<std::vector<Source>> getSources(const SearchOptions &options) {
  Expected<std::vector<Source>> listed = readSourceList(options.sourceList);
  if (!listed)
    return listed.takeError();
  std::vector<Source> sources = {Source()};
  for (const std::string &text : options.sources) {
    if (text.empty())
      return badInput("a source's address is empty");
    sources.push_back(Source::parse(text));
  }
  append_range(sources, *listed);
  if (sources.size() - 1 > mostSources)
    return badInput("there are over " + Twine(mostSources) + " sources");
  return sources;
}

Error findSimilar(StringRef request, const SearchOptions &options,
                  Found &found) {
  if (options.hits < 1 || options.hits > mostHits)
    return badInput("the number of hits must be from 1 to " + Twine(mostHits));
  Expected<std::vector<Source>> sources = getSources(options);
  if (!sources)
    return sources.takeError();

  SmallString<128> path(options.index);
  if (path.empty() && sys::path::cache_directory(path))
    sys::path::append(path, "kgen", "index.sqlite");
  // The library alone is indexed in a moment.
  if (sources->size() == 1)
    path.clear();

  Search search{request, options, *sources};
  if (Error error = search.run(path)) {
    std::string reason = toString(std::move(error));
    if (Error again = search.run(""))
      return again;
    search.found.notes.push_back("indexing in memory instead: " + reason);
  }
  found = std::move(search.found);
  return search.unreadable ? make_error<Failure>(*search.unreadable)
                           : Error::success();
}

} // namespace kgen
