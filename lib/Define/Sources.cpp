#include "Sources.h"

#include "KGen/Runtime/Error.h"
#include "KGen/Support/Encoding.h"
#include "KGen/Support/ForeignText.h"
#include "Passages.h"
#include "llvm/ADT/SmallString.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Process.h"
#include "llvm/Support/Regex.h"
#include "llvm/Support/xxhash.h"

using namespace llvm;
namespace fs = llvm::sys::fs;

namespace kgen {

constexpr uint64_t mostFileBytes = 512 << 10, mostSourceBytes = 32 << 20;
constexpr int64_t mostEntries = 100'000;
constexpr unsigned askSeconds = 20, cloneSeconds = 300;

/// The files of examples/, with a zero after each.
#pragma clang diagnostic ignored "-Wc23-extensions"
constexpr unsigned char examples[] = {
#include "KGen/Define/Examples.inc"
};

static Expected<std::string> readText(StringRef path) {
  Expected<std::string> bytes = readFile(path, mostFileBytes);
  if (!bytes)
    return bytes.takeError();
  return decodeText(std::move(*bytes));
}

static Listing listLibrary() {
  Listing listing;
  for (StringRef text : split(toStringRef(ArrayRef(examples)), '\0'))
    // Each file is named after its definition.
    for (const Passage &definition : getPassages(".json", text))
      listing.documents.push_back(
          {.link = "examples/" + definition.name + ".json",
           .stamp = utohexstr(xxh3_64bits(text)),
           .text = text});
  return listing;
}

static bool isSkipped(StringRef name) {
  return name.starts_with(".") || !json::isUTF8(name) ||
         name == "node_modules" || name == "site-packages";
}

/// Follows no link, so that nothing outside the folder can reach a model.
static Expected<Listing> listFolder(StringRef folder) {
  std::error_code code;
  fs::recursive_directory_iterator entry(folder, code,
                                         /*follow_symlinks=*/false);
  if (code)
    return badInput(code.message());
  Listing listing;
  uint64_t bytes = 0;
  for (int64_t count = 0; entry != fs::recursive_directory_iterator();
       entry.increment(code)) {
    const std::string &path = entry->path();
    fs::file_status status;
    // An entry that could not be entered comes again, with an error.
    if (code || isSkipped(sys::path::filename(path))) {
      entry.no_push();
    } else if (isSearchable(path) &&
               !fs::status(path, status, /*follow=*/false) &&
               fs::is_regular_file(status) &&
               status.getSize() <= mostFileBytes) {
      bytes += status.getSize();
      listing.documents.push_back(
          {.link = path,
           .stamp = formatv(
               "{0} {1}", status.getSize(),
               status.getLastModificationTime().time_since_epoch().count()),
           .path = path});
    }
    if (++count > mostEntries || bytes > mostSourceBytes) {
      listing.note = formatv("it has over {0:N} files or {1} MiB of text",
                             mostEntries, mostSourceBytes >> 20);
      break;
    }
  }
  return listing;
}

/// Gives git's output. Its other protocols would run a program of the address's
/// choosing.
static Expected<std::string> runGit(ArrayRef<StringRef> arguments,
                                    unsigned seconds) {
  Expected<Finished> git =
      runCommand(arguments, seconds,
                 {"GIT_ALLOW_PROTOCOL=file:git:http:https:ssh",
                  "GIT_TERMINAL_PROMPT=0", "GIT_LFS_SKIP_SMUDGE=1"});
  if (!git)
    return git.takeError();
  if (git->status != 0)
    return badInput("git says: " + StringRef(git->errors).split("\n\n").first);
  return git->output;
}

static std::string escapeForUrl(StringRef path) {
  std::string escaped;
  for (char each : path)
    if (isAlnum(each) || StringRef("/-._~").contains(each))
      escaped += each;
    else
      escaped += "%" + toHex(StringRef(&each, 1));
  return escaped;
}

static Expected<Listing> listRepository(const Source &source) {
  auto checkout = ScratchFolder::create();
  if (!checkout)
    return checkout.takeError();
  std::string folder = **checkout / "files";
  if (Error error =
          runGit({"git", "clone", "--quiet", "--depth=1", "--no-local",
                  "--template=", "--", source.address, folder},
                 cloneSeconds)
              .takeError())
    return error;
  Expected<std::string> commit = runGit(
      {"git", "--git-dir", folder + "/.git", "rev-parse", "HEAD"}, askSeconds);
  if (!commit)
    return commit.takeError();
  Expected<Listing> listing = listFolder(folder);
  if (!listing)
    return listing.takeError();

  std::string name = source.getName();
  StringRef site = StringRef(name).rtrim('/');
  site.consume_back(".git");
  for (Document &document : listing->documents) {
    StringRef path = StringRef(document.path).drop_front(folder.size() + 1);
    document.stamp = *commit;
    if (site.starts_with("http")) {
      // As on GitHub and GitLab.
      document.link =
          formatv("{0}/blob/{1}/{2}", site, *commit, escapeForUrl(path));
      // Prose is shown rendered, with no lines to point at.
      bool isRendered = path.ends_with_insensitive(".md") ||
                        path.ends_with_insensitive(".rst");
      document.anchor = isRendered ? "?plain=1#L" : "#L";
    } else {
      document.link = formatv("{0}@{1}:{2}", name, commit->substr(0, 12), path);
    }
  }
  listing->checkout = std::move(*checkout);
  return listing;
}

Source Source::parse(StringRef text, StringRef base) {
  if (Regex("^((file|git|https?|ssh)://|[[:alnum:]_.]+@[[:alnum:].-]+:)")
          .match(text))
    return {Kind::Repository, text.str()};
  SmallString<128> path;
  fs::expand_tilde(text, path);
  if (!base.empty())
    sys::path::make_absolute(base, path);
  if (!path.empty())
    std::ignore = fs::make_absolute(path);
  sys::path::remove_dots(path);
  bool isBare = path.ends_with(".git") && fs::exists(path + "/HEAD");
  return {isBare ? Kind::Repository : Kind::Folder, path.str().str()};
}

std::string Source::getName() const {
  return makePrintable(Regex("^(https?://)[^/]*@").sub("\\1", address), 4096);
}

Expected<std::string> Source::getVersion() const {
  if (kind != Kind::Repository)
    return "";
  Expected<std::string> head =
      runGit({"git", "ls-remote", "--", address, "HEAD"}, askSeconds);
  if (head && head->empty())
    return badInput("the repository has no commits");
  return head;
}

Expected<Listing> Source::list() const {
  if (kind == Kind::Library)
    return listLibrary();
  return kind == Kind::Folder ? listFolder(address) : listRepository(*this);
}

Expected<std::vector<Source>> readSourceList(StringRef given) {
  SmallString<128> path(given);
  if (path.empty())
    path = sys::Process::GetEnv("KGEN_SOURCES").value_or("");
  std::vector<Source> sources;
  if (path.empty() && sys::path::user_config_directory(path)) {
    sys::path::append(path, "kgen", "sources");
    if (!fs::exists(path))
      return sources;
  }
  if (path.empty() || path == "none")
    return sources;

  Expected<std::string> text = readText(path);
  if (!text)
    return withContext("the list of sources", text.takeError());
  for (StringRef line : split(*text, '\n'))
    if (line = line.trim(); !line.empty() && !line.starts_with("#"))
      sources.push_back(Source::parse(line, sys::path::parent_path(path)));
  return sources;
}

Expected<std::string> readDocument(const Document &document) {
  if (document.path.empty())
    return document.text.str();
  return readText(document.path);
}

} // namespace kgen
