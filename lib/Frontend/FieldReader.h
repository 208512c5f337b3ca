// Reads typed values out of JSON, with errors that name the whole path to the
// field at fault.

#ifndef KGEN_FRONTEND_FIELDREADER_H
#define KGEN_FRONTEND_FIELDREADER_H

#include "Json.h"
#include "KGen/Runtime/ElementType.h"

namespace mlir::kgen::frontend {

/// A place in a JSON file, which may hold nothing. A read of an absent or a
/// faulty field gives a harmless value and the source keeps the first error, so
/// callers read on, and look for errors once.
class Field {
public:
  struct File {
    SourceFile &source;
    bool hasFailed = false;
  };

  Field(File &file, const Json &root) : file(&file), json(&root), near(&root) {}

  explicit operator bool() const { return json; }

  /// Reports the first key of this object that is unknown or missing.
  void expectKeys(ArrayRef<StringRef> required,
                  ArrayRef<StringRef> optional) const;

  Field operator[](StringRef key) const;

  /// The members of an object that is not empty, with their keys.
  std::vector<std::pair<StringRef, Field>> getMembers() const;

  /// The elements of a list that is not empty; any other value stands for a
  /// list of itself.
  std::vector<Field> getElements() const;

  StringRef getString() const;
  bool getBoolean() const;
  /// An absent one gives `least`.
  int64_t getInteger(int64_t least, int64_t most) const;
  int64_t getPowerOfTwo(int64_t most) const;
  /// The position of the string among `choices`.
  size_t getChoice(ArrayRef<StringRef> choices) const;
  ::kgen::ElementType getElementType() const;

  /// `complaint` continues a sentence that starts with the field's path.
  void refuse(const Twine &complaint) const;

private:
  /// Whether there is a value of that kind. One of another kind is an error.
  bool holds(Json::Kind kind, StringRef what) const;
  Field getChild(const Json *child, const Twine &childPath) const;

  File *file;
  const Json *json;
  /// The value itself, or the closest one around it.
  const Json *near;
  std::string path;
};

} // namespace mlir::kgen::frontend

#endif // KGEN_FRONTEND_FIELDREADER_H
