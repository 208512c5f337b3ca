#include "Json.h"

#include "Limits.h"
#include "llvm/ADT/DenseSet.h"

#include <cmath>
#include <nlohmann/json.hpp>
#include <sstream>

using namespace mlir;
using namespace mlir::kgen::frontend;

namespace {

/// Builds the tree from the parser's events. They carry no positions, so these
/// come from how much of the stream the parser has taken.
class TreeBuilder final : public nlohmann::json_sax<nlohmann::ordered_json> {
public:
  explicit TreeBuilder(SourceFile &source)
      : source(source), stream(source.getText().str()) {}

  FailureOr<Json> build() {
    if (!nlohmann::ordered_json::sax_parse(stream, this))
      return failure();
    return std::move(root);
  }

  bool null() override { return add(start(Json::Kind::Null)); }
  bool boolean(bool) override { return add(start(Json::Kind::Boolean)); }
  bool number_integer(int64_t value) override { return addNumber(value); }
  bool number_unsigned(uint64_t value) override {
    return std::in_range<int64_t>(value) ? addNumber(value) : addNumber({});
  }
  bool number_float(double value, const std::string &) override {
    bool isWhole = value == std::trunc(value) && std::abs(value) <= 0x1p53;
    return isWhole ? addNumber(static_cast<int64_t>(value)) : addNumber({});
  }
  bool binary(binary_t &) override { llvm_unreachable("JSON has no binary"); }

  bool string(std::string &value) override {
    Json json = start(Json::Kind::String);
    json.text = source.addString(value, json.text.data());
    return add(std::move(json));
  }

  bool key(std::string &value) override {
    nextKey = source.addString(value, takeToken().data());
    return parents.back().keys.insert(nextKey).second ||
           succeeded(source.error(nextKey, "duplicate key " + quote(nextKey)));
  }

  bool start_object(size_t) override { return open(Json::Kind::Object); }
  bool start_array(size_t) override { return open(Json::Kind::List); }
  bool end_object() override { return close(); }
  bool end_array() override { return close(); }

  bool parse_error(size_t position, const std::string &,
                   const nlohmann::ordered_json::exception &error) override {
    // Keep the cause. The library's position and quotation repeat ours.
    StringRef cause = StringRef(error.what()).split("] ").second;
    if (cause.contains(" - "))
      cause = cause.split(" - ").second;
    return succeeded(source.error(
        source.getText().substr(position - 1, 1),
        "invalid JSON: " + cause.split("; last read").first.take_front(200)));
  }

private:
  struct Parent {
    Json json;
    llvm::SmallDenseSet<StringRef> keys;
  };

  /// The first character of the token that the parser has just read.
  StringRef takeToken() {
    StringRef text = source.getText();
    size_t first = text.find_first_not_of(" \t\r\n,:", consumed);
    consumed = stream.rdbuf()->pubseekoff(0, std::ios::cur, std::ios::in);
    return text.substr(first, 1);
  }

  Json start(Json::Kind kind) {
    return {kind, takeToken(), std::exchange(nextKey, {}), {}, {}};
  }

  bool add(Json json) {
    if (parents.empty())
      root = std::move(json);
    else
      parents.back().json.children.push_back(std::move(json));
    return true;
  }

  bool addNumber(std::optional<int64_t> integer) {
    Json json = start(Json::Kind::Number);
    json.integer = integer;
    return add(std::move(json));
  }

  bool open(Json::Kind kind) {
    parents.push_back({start(kind), {}});
    return parents.size() <= kMaxNesting ||
           succeeded(source.tooMany(parents.back().json.text, "nested brackets",
                                    kMaxNesting));
  }

  bool close() {
    takeToken();
    return add(parents.pop_back_val().json);
  }

  SourceFile &source;
  std::istringstream stream;
  size_t consumed = 0;
  SmallVector<Parent, 4> parents;
  StringRef nextKey;
  Json root;
};

} // namespace

const Json *Json::find(StringRef key) const {
  auto member = llvm::find_if(
      children, [&](const Json &child) { return child.key == key; });
  return member == children.end() ? nullptr : &*member;
}

FailureOr<Json> mlir::kgen::frontend::parseJson(SourceFile &source) {
  return TreeBuilder(source).build();
}
