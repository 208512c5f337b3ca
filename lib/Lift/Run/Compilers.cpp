#include "Compilers.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Regex.h"

using namespace llvm;

namespace kgen::lift {

std::string dropIncludes(StringRef source,
                         function_ref<bool(StringRef)> isKept) {
  Regex include("^[ \t]*#[ \t]*include[ \t]*[<\"]?([^>\"]*)");
  std::string text = "#line 1 \"kernel.cu\"\n";
  for (StringRef line : split(source, '\n')) {
    SmallVector<StringRef> parts;
    if (!include.match(line, &parts) || isKept(parts[1]))
      text += line;
    text += '\n';
  }
  return text;
}

std::string writeSignatureCheck(const Kernel &kernel) {
  std::string sizes;
  for (const Parameter &parameter : kernel.parameters)
    if (parameter.symbol.empty())
      sizes +=
          ", " + itostr(parameter.isPointer ? 8 : getByteSize(parameter.type));
  return "template <int...> struct kgen_sizes {};\n"
         "template <class... Each> kgen_sizes<0, sizeof(Each)...> "
         "kgen_measure(void (*)(Each...));\n"
         "char kgen_match(kgen_sizes<0" +
         sizes +
         ">);\n"
         "long kgen_match(...);\n"
         "static_assert(sizeof(kgen_match(kgen_measure(&" +
         kernel.name + "))) == 1, \"the kernel must keep its parameters\");\n";
}

} // namespace kgen::lift
