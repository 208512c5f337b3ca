#include "KGen/Define/Layout.h"

#include "KGen/Frontend/Frontend.h"
#include "KGen/Runtime/Error.h"
#include "KGen/Support/ForeignText.h"
#include "llvm/ADT/StringExtras.h"

#include <nlohmann/json.hpp>

using namespace llvm;
using Json = nlohmann::ordered_json;

namespace kgen {

static std::string printLeaf(const Json &value) {
  return value.dump(-1, ' ', false, Json::error_handler_t::replace);
}

/// `indent` is that of the members, or empty for one line.
static std::string print(const Json &value, StringRef indent = "") {
  if (!value.is_structured())
    return printLeaf(value);
  std::string text = value.is_object() ? "{" : "[";
  ListSeparator comma(indent.empty() ? ", " : ",");
  for (const auto &[key, member] : value.items()) {
    text += StringRef(comma);
    if (!indent.empty())
      text += ("\n" + indent).str();
    if (value.is_object())
      text += printLeaf(key) + ": ";
    bool isTall = indent.size() == 2 && member.size() > 1 &&
                  (key == "inputs" || key == "outputs" || key == "compute");
    text += print(member, isTall ? "    " : "");
  }
  if (!indent.empty())
    text += ("\n" + indent.drop_back(2)).str();
  return text + (value.is_object() ? "}" : "]");
}

Expected<std::string> layOutDefinition(StringRef text,
                                       ArrayRef<std::string> axes,
                                       StringRef droppedKey) {
  text.consume_front("\xEF\xBB\xBF");
  // LLVM's parser says what is wrong, but loses the order of keys.
  if (Error error = parseJson(text).takeError())
    return withContext("the definition is not valid JSON", std::move(error));
  Json definition = Json::parse(text, nullptr, /*allow_exceptions=*/false);
  if (!definition.is_object())
    return badInput("the definition is not a valid JSON object");
  definition.erase(droppedKey.str());

  auto sizes = definition.find("axes");
  for (const std::string &given : axes) {
    Expected<mlir::kgen::AxisSize> axis = mlir::kgen::parseAxisSize(given);
    if (!axis)
      return axis.takeError();
    if (sizes != definition.end() && sizes->contains(axis->name) &&
        (*sizes)[axis->name].is_number())
      (*sizes)[axis->name] = axis->size;
  }
  return print(definition, "  ") + "\n";
}

} // namespace kgen
