// The files of page/, compiled in.

#ifndef KGEN_SERVE_ASSETS_H
#define KGEN_SERVE_ASSETS_H

#include <string_view>

namespace kgen {

struct Asset {
  std::string_view name, text;

  /// Its media type.
  const char *getType() const;
};

/// Null if there is none.
const Asset *findAsset(std::string_view name);

} // namespace kgen

#endif // KGEN_SERVE_ASSETS_H
