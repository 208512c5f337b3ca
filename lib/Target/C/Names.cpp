#include "KGen/Target/C/Names.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Format.h"

using namespace llvm;
using namespace mlir::kgen;

/// The keywords of C23, C++23 and GNU, the macros in lower case that take no
/// arguments, and the types that printed code names.
constexpr StringLiteral kReserved =
    " alignas alignof and and_eq asm auto bitand bitor bool break case catch"
    " char char8_t char16_t char32_t class co_await co_return co_yield compl"
    " concept const const_cast consteval constexpr constinit continue decltype"
    " default delete do double dynamic_cast else enum explicit export extern"
    " false float for friend goto if import inline int long module mutable"
    " namespace new noexcept not not_eq nullptr operator or or_eq private"
    " protected public register reinterpret_cast requires restrict return"
    " short signed sizeof static static_assert static_cast struct switch"
    " template this thread_local throw true try typedef typeid typename typeof"
    " typeof_unqual union unsigned using virtual void volatile wchar_t while"
    " xor xor_eq"
    " complex errno i386 imaginary linux math_errhandling noreturn"
    " sched_priority stderr stdin stdout unix"
    " int4 int8_t int16_t int32_t int64_t size_t uint8_t uint16_t uint32_t"
    " uint64_t ";

/// The functions that printed code calls; most also with an `f` at the end.
constexpr StringLiteral kCalled =
    " atan2 ceil copysign cos erf erfc exp exp2 expm1 fabs floor fma fmax fmin"
    " fmod isinf isnan log log1p log2 make_int4 pow rint round rsqrt sin sqrt"
    " tan tanh trunc ";

static std::string replaceSymbols(std::string name) {
  std::ranges::replace_if(name, [](char c) { return !isAlnum(c); }, '_');
  return name;
}

static bool needsLead(StringRef name) {
  return name.empty() || !isAlpha(name.front()) || name == "kgen" ||
         name.starts_with("kgen_");
}

std::string c::getPrefix(StringRef name, StringRef lead) {
  std::string prefix = replaceSymbols(name.str());
  return needsLead(prefix) ? lead.str() + prefix : prefix;
}

std::string c::quote(StringRef text) {
  std::string literal = "\"";
  raw_string_ostream os(literal);
  for (char c : text) {
    // Two question marks could start a trigraph.
    if (isPrint(c) && !StringRef("\"\\?").contains(c))
      os << c;
    else
      os << format("\\%03o", static_cast<unsigned char>(c));
  }
  return literal + '"';
}

std::string c::comment(StringRef text) {
  std::string line = text.str();
  std::ranges::replace_if(
      line, [](char c) { return !isPrint(c) || StringRef("*\\?").contains(c); },
      '.');
  return "/* " + line + " */";
}

std::string c::NameScope::makeUnique(const std::string &identifier) {
  std::string unique = identifier;
  for (int count = 2; !taken.insert(unique).second; ++count)
    unique = identifier + "_" + std::to_string(count);
  return unique;
}

std::string c::NameScope::claim(StringRef name) {
  // Headers define thousands of macros, but only a few without a capital.
  std::string identifier = getPrefix(name.lower(), "v_");
  auto isIn = [](StringRef list, StringRef word) {
    return list.contains(" " + word.str() + " ");
  };
  StringRef stem = identifier;
  stem.consume_back("f");
  if (isIn(kReserved, identifier) || isIn(kCalled, identifier) ||
      isIn(kCalled, stem))
    identifier += '_';
  return makeUnique(identifier);
}

std::string c::NameScope::claimWithPrefix(StringRef prefix, StringRef name) {
  return makeUnique(prefix.str() + replaceSymbols(name.str()));
}
