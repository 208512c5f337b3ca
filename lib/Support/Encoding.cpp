#include "KGen/Support/Encoding.h"

#include "llvm/ADT/ArrayRef.h"
#include "llvm/Support/ConvertUTF.h"

using namespace llvm;

namespace kgen {

std::string decodeText(std::string bytes) {
  ArrayRef<char> raw(bytes.data(), bytes.size());
  if (std::string text;
      hasUTF16ByteOrderMark(raw) && convertUTF16ToUTF8String(raw, text))
    return text;
  if (StringRef text = bytes; text.consume_front("\xEF\xBB\xBF"))
    return text.str();
  return bytes;
}

} // namespace kgen
