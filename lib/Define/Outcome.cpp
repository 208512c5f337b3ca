#include "KGen/Define/Outcome.h"

#include "KGen/Support/ForeignText.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Format.h"
#include "llvm/Support/FormatVariadic.h"

using namespace llvm;

namespace kgen {

/// Prints text in the second column, with the label beside its first line.
static void printEntry(raw_ostream &os, StringRef label, const Twine &text) {
  std::string printable = makePrintable(text.str(), std::string::npos);
  for (StringRef line : split(StringRef(printable).rtrim(), '\n'))
    os << left_justify(std::exchange(label, ""), 10) << line << '\n';
}

void printHits(const Outcome &outcome, raw_ostream &os) {
  if (!StringRef(outcome.request).trim().empty())
    printEntry(os, "request", outcome.request);
  for (auto [position, hit] : enumerate(outcome.hits)) {
    printEntry(os, formatv("hit {0}", position + 1).str(),
               hit.name.empty() ? hit.link : hit.name + "  (" + hit.link + ")");
    if (!hit.description.empty())
      printEntry(os, "", makePrintable(hit.description, 300));
    for (StringRef line : split(hit.snippet, '\n'))
      printEntry(os, "", "| " + line);
  }
}

void printResult(const Outcome &outcome, raw_ostream &os) {
  const auto &[authored, exam] = std::tie(outcome.authored, outcome.exam);
  if (!outcome.references.empty())
    printEntry(os, "follows", join(outcome.references, ", "));
  if (!authored.definition.empty())
    os << '\n' << makePrintable(authored.definition, std::string::npos) << '\n';
  if (!exam.example.text.empty()) {
    printEntry(os, "example", exam.example.sizes);
    printEntry(os, "", exam.example.text);
  }
  for (const auto &[against, verdict, sizes] : exam.checks)
    printEntry(os, "check",
               formatv("{0}, against {1}{2}{3}", verdict, against,
                       sizes.empty() ? "" : ", at ", sizes));
  for (const auto &[field, assumed] : authored.omissions)
    printEntry(os, "missing",
               "the request gives no " + field +
                   (assumed.empty() ? "" : "; the model chose: " + assumed));
  for (const std::string &note :
       concat<const std::string>(exam.notes, outcome.notes))
    printEntry(os, "note", note);
}

static json::Value toText(StringRef text) {
  return json::isUTF8(text) ? text.str() : json::fixUTF8(text);
}

static json::Value toTextOrNull(StringRef text) {
  return text.empty() ? nullptr : toText(text);
}

static json::Value toJSON(const Hit &hit) {
  return json::Object{{"id", toText(hit.id)},
                      {"name", toText(hit.name)},
                      {"description", toText(hit.description)},
                      {"snippet", toText(hit.snippet)},
                      {"link", toText(hit.link)},
                      {"text", toText(hit.text)},
                      {"is_definition", hit.isDefinition}};
}

void printJsonOutcome(const Outcome &outcome, StringRef error,
                      raw_ostream &os) {
  const auto &[authored, exam] = std::tie(outcome.authored, outcome.exam);
  json::Array notes, hits, references, omissions, rounds, checks;
  for (const std::string &note :
       concat<const std::string>(exam.notes, outcome.notes))
    notes.push_back(toText(note));
  for (const Hit &hit : outcome.hits)
    hits.push_back(toJSON(hit));
  for (const std::string &id : outcome.references)
    references.push_back(toText(id));
  for (const auto &[field, assumed] : authored.omissions)
    omissions.push_back(json::Object{{"field", field}, {"assumed", assumed}});
  for (const std::string &fault : authored.rounds)
    rounds.push_back(json::Object{{"round", rounds.size() + 1},
                                  {"fault", toTextOrNull(fault)}});
  for (const auto &[against, verdict, sizes] : exam.checks)
    checks.push_back(json::Object{
        {"against", against}, {"verdict", verdict}, {"sizes", sizes}});
  json::Value example = nullptr;
  if (!exam.example.text.empty())
    example = json::Object{{"sizes", exam.example.sizes},
                           {"text", exam.example.text}};

  json::Value report =
      json::Object{{"request", toText(outcome.request)},
                   {"error", toTextOrNull(error)},
                   {"notes", std::move(notes)},
                   {"hits", std::move(hits)},
                   {"references", std::move(references)},
                   {"origin", toTextOrNull(outcome.origin)},
                   {"definition", toTextOrNull(authored.definition)},
                   {"missing", std::move(omissions)},
                   {"rounds", std::move(rounds)},
                   {"checks", std::move(checks)},
                   {"example", std::move(example)}};
  os << formatv("{0:2}\n", report);
}

} // namespace kgen
