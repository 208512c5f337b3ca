#include "Assets.h"

#include <algorithm>

using namespace kgen;

template <size_t size>
static std::string_view toText(const unsigned char (&bytes)[size]) {
  return {reinterpret_cast<const char *>(bytes), size};
}

// CMake lists the files, and defines `assets` with an `#embed` for each.
#pragma clang diagnostic ignored "-Wc23-extensions"
#include "Assets.inc"

const char *Asset::getType() const {
  return name.ends_with(".html")  ? "text/html; charset=utf-8"
         : name.ends_with(".css") ? "text/css; charset=utf-8"
         : name.ends_with(".svg") ? "image/svg+xml"
                                  : "text/javascript; charset=utf-8";
}

const Asset *kgen::findAsset(std::string_view name) {
  const Asset *found = std::ranges::find(assets, name, &Asset::name);
  return found == std::end(assets) ? nullptr : found;
}
