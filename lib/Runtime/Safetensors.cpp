#include "KGen/Runtime/Safetensors.h"

#include "KGen/Runtime/Error.h"
#include "KGen/Runtime/Files.h"
#include "llvm/Support/EndianStream.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/JSON.h"

using namespace llvm;

namespace kgen {

/// In the order of `ElementType`.
static constexpr StringLiteral typeCodes[] = {
    "F64", "F32", "F16", "BF16", "F8_E4M3", "F8_E5M2",
    "I64", "I32", "I16", "I8",   "U8",      "BOOL"};

static constexpr size_t lengthBytes = sizeof(uint64_t);
static constexpr uint64_t maxHeaderBytes = 4 << 20;
/// The header, a tensor, and its shape.
static constexpr int maxNesting = 3;

/// LLVM's JSON parser recurses without a limit.
static bool nestsTooDeeply(StringRef text) {
  int depth = 0;
  bool inString = false;
  for (size_t at = 0; at < text.size(); ++at) {
    char letter = text[at];
    if (letter == '"')
      inString = !inString;
    else if (inString)
      at += letter == '\\';
    else if (letter == '}' || letter == ']')
      --depth;
    else if ((letter == '{' || letter == '[') && ++depth > maxNesting)
      return true;
  }
  return false;
}

/// Takes the length and the header off the front of `contents`.
static Expected<json::Value> consumeHeader(StringRef &contents) {
  if (contents.size() < lengthBytes)
    return badInput("too short for the safetensors format");
  uint64_t length = support::endian::read64le(contents.data());
  contents = contents.drop_front(lengthBytes);
  if (length > contents.size())
    return badInput("truncated, or not in the safetensors format: a header "
                    "of " +
                    Twine(length) + " bytes is announced, but " +
                    Twine(contents.size()) + " bytes follow");
  if (length > maxHeaderBytes)
    return badInput("the header has " + Twine(length) +
                    " bytes, over the limit of " + Twine(maxHeaderBytes));
  StringRef text = contents.take_front(length);
  contents = contents.drop_front(length);
  if (nestsTooDeeply(text))
    return badInput("the header is nested too deeply");
  Expected<json::Value> header = json::parse(text);
  if (!header)
    return withContext("the header is not valid JSON", header.takeError());
  if (!header->getAsObject())
    return badInput("the header is not a JSON object");
  return header;
}

static Error checkValues(const TensorView &tensor) {
  Expected<int64_t> needed = getByteSize(tensor.type, tensor.shape);
  if (!needed)
    return needed.takeError();
  if (size_t(*needed) != tensor.bytes.size())
    return badInput("its shape needs " + Twine(*needed) +
                    " bytes, but its offsets span " +
                    Twine(tensor.bytes.size()));
  if (tensor.type == ElementType::Bool &&
      any_of(tensor.bytes.bytes(), [](uint8_t byte) { return byte > 1; }))
    return badInput("a bool is neither 0 nor 1");
  return Error::success();
}

static Expected<TensorView>
parseTensor(StringRef name, const json::Value &entry, StringRef values) {
  std::string code;
  std::vector<int64_t> shape, offsets;
  json::Path::Root root("header");
  json::ObjectMapper fields(entry, root);
  if (!fields || !fields.map("dtype", code) || !fields.map("shape", shape) ||
      !fields.map("data_offsets", offsets))
    return root.getError();

  const StringLiteral *known = find(typeCodes, code);
  if (known == std::end(typeCodes))
    return badInput("the dtype '" + code + "' is not supported");
  if (offsets.size() != 2 || offsets[0] < 0 || offsets[0] > offsets[1])
    return badInput("'data_offsets' must be a start and an end");
  if (size_t(offsets[1]) > values.size())
    return badInput("it ends at byte " + Twine(offsets[1]) +
                    " of the values, but the file is truncated after " +
                    Twine(values.size()));

  TensorView tensor{name.str(), ElementType(known - typeCodes),
                    Shape(shape.begin(), shape.end()),
                    values.slice(offsets[0], offsets[1])};
  if (Error error = checkValues(tensor))
    return error;
  return tensor;
}

/// The format allows neither gaps nor overlaps.
static Error checkCoverage(ArrayRef<TensorView> sorted, StringRef values) {
  const char *next = values.begin();
  for (const TensorView &tensor : sorted) {
    if (tensor.bytes.begin() != next)
      return badInput(
          "the offsets of tensor '" + tensor.name + "' " +
          (tensor.bytes.begin() < next ? "overlap another's" : "leave a gap"));
    next = tensor.bytes.end();
  }
  if (next != values.end())
    return badInput("the last " + Twine(values.end() - next) +
                    " bytes belong to no tensor");
  return Error::success();
}

Expected<std::vector<TensorView>> parseSafetensors(StringRef contents) {
  Expected<json::Value> header = consumeHeader(contents);
  if (!header)
    return header.takeError();

  std::vector<TensorView> tensors;
  for (const auto *entry : json::sortedElements(*header->getAsObject())) {
    StringRef name = entry->first;
    if (name == "__metadata__")
      continue;
    if (Error error = parseTensor(name, entry->second, contents)
                          .moveInto(tensors.emplace_back()))
      return withContext("tensor '" + name + "'", std::move(error));
  }
  llvm::sort(tensors, [](const TensorView &a, const TensorView &b) {
    return std::pair(a.bytes.begin(), a.bytes.end()) <
           std::pair(b.bytes.begin(), b.bytes.end());
  });
  if (Error error = checkCoverage(tensors, contents))
    return error;
  return tensors;
}

Expected<SafetensorsFile> SafetensorsFile::open(StringRef path) {
  // A device or a pipe might never end.
  if (sys::fs::exists(path) && !sys::fs::is_regular_file(path))
    return badInput("cannot read '" + path + "': not a regular file");
  auto contents = MemoryBuffer::getFile(path, /*IsText=*/false,
                                        /*RequiresNullTerminator=*/false);
  if (!contents)
    return badInput("cannot read '" + path +
                    "': " + contents.getError().message());
  SafetensorsFile file;
  file.contents = std::move(*contents);
  if (Error error =
          parseSafetensors(file.contents->getBuffer()).moveInto(file.tensors))
    return withContext(path, std::move(error));
  return file;
}

const TensorView *SafetensorsFile::find(StringRef name) const {
  auto found = find_if(
      tensors, [&](const TensorView &tensor) { return tensor.name == name; });
  return found == tensors.end() ? nullptr : &*found;
}

static std::string formatHeader(ArrayRef<TensorView> tensors) {
  json::Object header;
  uint64_t offset = 0;
  for (const TensorView &tensor : tensors) {
    uint64_t end = offset + tensor.bytes.size();
    header[tensor.name] =
        json::Object{{"dtype", typeCodes[int(tensor.type)]},
                     {"shape", json::Array(tensor.shape)},
                     {"data_offsets", json::Array{offset, end}}};
    offset = end;
  }
  std::string text;
  raw_string_ostream(text) << json::Value(std::move(header));
  text.resize(alignTo(text.size(), lengthBytes), ' ');
  return text;
}

Error writeSafetensors(StringRef path, ArrayRef<TensorView> tensors) {
  for (const TensorView &tensor : tensors)
    if (tensor.name == "__metadata__")
      return badInput(path + ": safetensors reserves the name '__metadata__'");
  // With the widest types first, every value is aligned.
  std::vector<TensorView> sorted = tensors;
  llvm::sort(sorted, [](const TensorView &a, const TensorView &b) {
    return std::pair(-getByteSize(a.type), a.name) <
           std::pair(-getByteSize(b.type), b.name);
  });
  std::string header = formatHeader(sorted);
  return replaceFile(path, [&](raw_ostream &os) {
    support::endian::write<uint64_t>(os, header.size(), endianness::little);
    os << header;
    for (const TensorView &tensor : sorted)
      os << tensor.bytes;
  });
}

} // namespace kgen
