#include "KGen/Support/Nesting.h"

using llvm::StringRef;

StringRef mlir::kgen::findExcessNesting(StringRef text, size_t limit) {
  size_t depth = 0;
  bool inString = false;
  for (StringRef rest = text; !rest.empty(); rest = rest.substr(1)) {
    if (rest.front() == '"')
      inString = !inString;
    else if (inString ? rest.front() == '\\' : rest.starts_with("->"))
      rest = rest.substr(1);
    else if (inString)
      continue;
    else if (rest.starts_with("//"))
      rest = rest.substr(rest.find_first_of("\r\n"));
    else if (StringRef("([{<").contains(rest.front()) && ++depth > limit)
      return rest.take_front();
    else if (StringRef(")]}>").contains(rest.front()) && depth > 0)
      --depth;
  }
  return {};
}
