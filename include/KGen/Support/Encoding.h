// Text as editors and shells save it.

#ifndef KGEN_SUPPORT_ENCODING_H
#define KGEN_SUPPORT_ENCODING_H

#include <string>

namespace kgen {

/// Drops a byte order mark, and converts to UTF-8 if it is that of UTF-16.
std::string decodeText(std::string bytes);

} // namespace kgen

#endif // KGEN_SUPPORT_ENCODING_H
