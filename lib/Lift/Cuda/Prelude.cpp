#include "Prelude.h"

#pragma clang diagnostic ignored "-Wc23-extensions"

namespace kgen::lift {

constexpr char builtins[] = {
#embed "Builtins.cuh" suffix(, 0)
};

constexpr char standard[] = {
#embed "Standard.cuh" suffix(, 0)
};

std::string getPrelude() { return builtins + getStandardPrelude(); }

std::string getStandardPrelude() { return standard; }

} // namespace kgen::lift
