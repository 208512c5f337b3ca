// The places that a search covers, and the files in them.

#ifndef KGEN_DEFINE_SOURCES_H
#define KGEN_DEFINE_SOURCES_H

#include "Command.h"

namespace kgen {

struct Document {
  /// Where the user finds it, and what joins that to the number of a line.
  std::string link;
  llvm::StringRef anchor = ":";
  /// Changes whenever the text does.
  std::string stamp;
  /// The file to read, or else the text itself.
  std::string path;
  llvm::StringRef text;
};

struct Listing {
  std::vector<Document> documents;
  /// Says which limit cut the list short, if one did.
  std::string note;
  /// Holds a repository's files.
  std::unique_ptr<ScratchFolder> checkout;
};

struct Source {
  enum class Kind { Library, Folder, Repository };

  /// A relative folder is taken from `base`, or from the working directory.
  static Source parse(llvm::StringRef text, llvm::StringRef base = "");

  /// The address, without any password in it.
  std::string getName() const;

  /// A repository's latest commit. Empty for the others, which are listed anew
  /// for each search.
  llvm::Expected<std::string> getVersion() const;

  llvm::Expected<Listing> list() const;

  Kind kind = Kind::Library;
  std::string address;
};

/// Reads `SearchOptions::sourceList`.
llvm::Expected<std::vector<Source>> readSourceList(llvm::StringRef path);

llvm::Expected<std::string> readDocument(const Document &document);

} // namespace kgen

#endif // KGEN_DEFINE_SOURCES_H
