#include "KGen/Target/C/Unit.h"

#include "mlir/IR/BuiltinTypes.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace mlir::kgen::c;

namespace {
/// A dollar sign stands for a function's qualifiers.
struct Helper {
  StringLiteral name, text;
};
} // namespace

/// None calls another.
constexpr Helper kHelpers[] = {{"kgen_bit_cast", R"(
template <typename To, typename From>
$ To kgen_bit_cast(From from) {
  To to;
  memcpy((void *)&to, &from, sizeof to);
  return to;
}
)"},
                               {"KGEN_BIT_CAST", R"(
#define KGEN_BIT_CAST(To, From, x) ((union { From from; To to; }){x}.to)
)"},
                               {"kgen_min", R"(
$ int64_t kgen_min(int64_t a, int64_t b) { return a < b ? a : b; }
)"},
                               {"kgen_max", R"(
$ int64_t kgen_max(int64_t a, int64_t b) { return a > b ? a : b; }
)"},
                               {"kgen_umin", R"(
$ uint64_t kgen_umin(uint64_t a, uint64_t b) { return a < b ? a : b; }
)"},
                               {"kgen_umax", R"(
$ uint64_t kgen_umax(uint64_t a, uint64_t b) { return a > b ? a : b; }
)"},
                               {"kgen_minimum", R"(
/* NaN wins. */
$ double kgen_minimum(double a, double b) {
  return isnan(a) || a < b || (a == b && signbit(a)) ? a : b;
}
)"},
                               {"kgen_minimumf", R"(
/* NaN wins. */
$ float kgen_minimumf(float a, float b) {
  return isnan(a) || a < b || (a == b && signbit(a)) ? a : b;
}
)"},
                               {"kgen_maximum", R"(
/* NaN wins. */
$ double kgen_maximum(double a, double b) {
  return isnan(a) || a > b || (a == b && signbit(b)) ? a : b;
}
)"},
                               {"kgen_maximumf", R"(
/* NaN wins. */
$ float kgen_maximumf(float a, float b) {
  return isnan(a) || a > b || (a == b && signbit(b)) ? a : b;
}
)"},
                               {"kgen_floor_div", R"(
/* Rounds down, and gives 0 for a zero divisor. */
$ int64_t kgen_floor_div(int64_t a, int64_t b) {
  if (b == 0 || b == -1)
    return (int64_t)((uint64_t)a * b);
  return a / b - (a % b != 0 && (a < 0) != (b < 0));
}
)"},
                               {"kgen_mod", R"(
/* Has the sign of the divisor, and is 0 if that is. */
$ int64_t kgen_mod(int64_t a, int64_t b) {
  int64_t rest = b == 0 || b == -1 ? 0 : a % b;
  return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}
)"},
                               {"kgen_power", R"(
/* Wraps. A negative power is 0, unless the base is 1 or -1. */
$ int64_t kgen_power(int64_t base, int64_t exponent) {
  uint64_t product = exponent >= 0 || base == 1 || base == -1, square = base;
  for (uint64_t bits = exponent; bits != 0; bits >>= 1, square *= square)
    if (bits & 1)
      product *= square;
  return (int64_t)product;
}
)"},
                               {"kgen_saturate", R"(
/* Truncates into a range, and gives 0 for NaN. */
$ int64_t kgen_saturate(double x, int64_t least, int64_t most) {
  return isnan(x) ? 0 : x <= (double)least ? least : x >= (double)most ? most : (int64_t)x;
}
)"},
                               {"kgen_round_to_odd", R"(
/* A double that rounds to a narrower float just as x does. */
$ double kgen_round_to_odd(int64_t x) {
  int is_large = x > 1ll << 53 || x < -(1ll << 53);
  return (double)(is_large && (x & 0x7ff) ? (x & ~0x7ffll) | 0x800 : x);
}
)"},
                               {"kgen_decode", R"(
/* A float of 8 or 16 bits. That with 4 bits of exponent has no infinity. */
$ float kgen_decode(unsigned bits, int exponent_bits, int fraction_bits) {
  int top = (1 << exponent_bits) - 1, exponent = (bits >> fraction_bits) & top;
  int one = 1 << fraction_bits, fraction = bits & (one - 1);
  float size = ldexpf((float)(exponent ? one + fraction : fraction),
                      (exponent ? exponent : 1) - top / 2 - fraction_bits);
  if (exponent == top && (exponent_bits != 4 || fraction == one - 1))
    size = fraction ? NAN : INFINITY;
  return (bits >> (exponent_bits + fraction_bits)) & 1 ? -size : size;
}
)"},
                               {"kgen_encode", R"(
/* Rounds to the nearest float of 8 or 16 bits. Those of 8 saturate. */
$ unsigned kgen_encode(double x, int exponent_bits, int fraction_bits) {
  int top = (1 << exponent_bits) - 1, least = 1 - top / 2, exponent;
  unsigned sign = 1u << (exponent_bits + fraction_bits), code;
  unsigned most = exponent_bits == 4 ? 0x7e : (top << fraction_bits) - (sign == 0x80);
  if (isnan(x))
    return sign - 1;
  code = most;
  if (!isinf(x)) {
    exponent = fabs(x) < ldexp(1, least) ? least : ilogb(x);
    code = (unsigned)((exponent - least) << fraction_bits) +
           (unsigned)rint(ldexp(fabs(x), fraction_bits - exponent));
  }
  return (signbit(x) ? sign : 0) | (code < most ? code : most);
}
)"},
                               {"kgen_device_atomic", R"(
template <typename T>
$ cuda::atomic_ref<T, cuda::thread_scope_device> kgen_device_atomic(const T &word) {
  return cuda::atomic_ref<T, cuda::thread_scope_device>(const_cast<T &>(word));
}
)"},
                               {"kgen_system_atomic", R"(
/* For a word that the host uses too. */
template <typename T>
$ cuda::atomic_ref<T, cuda::thread_scope_system> kgen_system_atomic(const T &word) {
  return cuda::atomic_ref<T, cuda::thread_scope_system>(const_cast<T &>(word));
}
)"},
                               {"KGEN_UPDATE", R"(
/* Atomically replaces what lies at `address` with `next`. */
#define KGEN_UPDATE(T, address, term, next) \
  do { \
    _Atomic T *kgen_word = (_Atomic T *)(address); \
    T kgen_term = (term), kgen_old = atomic_load(kgen_word); \
    while (!atomic_compare_exchange_weak(kgen_word, &kgen_old, next)) {} \
  } while (0)
)"},
                               {"kgen_sync_first_threads", R"(
$ void kgen_sync_first_threads(int barrier, int threads) {
  asm volatile("barrier.sync %0, %1;" : : "r"(barrier), "r"(threads) : "memory");
}
)"},
                               {"kgen_nanoseconds", R"(
$ int64_t kgen_nanoseconds() {
  int64_t now;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
  return now;
}
)"}};

std::string Unit::spell(Type type) {
  if (!type)
    return "char";
  if (isa<NoneType>(type))
    return "void";
  if (type.isInteger(1)) {
    if (!isCuda())
      include("stdbool.h");
    return "bool";
  }
  if (type.isF32() || type.isTF32() || type.isF64())
    return type.isF64() ? "double" : "float";
  if (auto vector = dyn_cast<VectorType>(type))
    return isCuda() && vector.getShape() == ArrayRef<int64_t>{4} &&
                   vector.getElementType().isInteger(32)
               ? "int4"
               : "";
  if (!type.isIntOrFloat())
    return "";
  unsigned width = type.getIntOrFloatBitWidth();
  if (!llvm::is_contained({8U, 16U, 32U, 64U}, width))
    return "";
  if (type.isInteger() || !isCuda())
    return (type.isSignlessInteger() ? "int" : "uint") + llvm::utostr(width) +
           "_t";
  if (width == 16) {
    include(type.isF16() ? "cuda_fp16.h" : "cuda_bf16.h");
    return type.isF16() ? "__half" : "__nv_bfloat16";
  }
  include("cuda_fp8.h");
  return isa<Float8E5M2Type>(type) ? "__nv_fp8_e5m2" : "__nv_fp8_e4m3";
}

StringRef Unit::require(StringRef name) {
  const auto *helper = llvm::find_if(
      kHelpers, [&](const Helper &each) { return each.name == name; });
  assert(helper != std::end(kHelpers) && "no such helper");
  helpers.insert(helper->name);
  return helper->name;
}

std::string Unit::getPreamble() const {
  std::string text;
  for (const std::string &header : headers)
    text += "#include <" + header + ">\n";
  for (const Helper &helper : kHelpers)
    if (helpers.contains(helper.name))
      text += llvm::join(llvm::split(helper.text, '$'),
                         isCuda() ? "static __device__" : "static inline");
  return text;
}

std::string mlir::kgen::c::layOutSignature(StringRef head,
                                           ArrayRef<std::string> parameters) {
  constexpr size_t kColumns = 100;
  std::string text = head.str() + (parameters.empty() ? "(void" : "(");
  for (auto [index, parameter] : llvm::enumerate(parameters)) {
    size_t column = text.size() - (text.rfind('\n') + 1);
    if (column + parameter.size() + 4 > kColumns)
      text += "\n    ";
    else if (index > 0)
      text += ' ';
    text += parameter + (index + 1 < parameters.size() ? "," : "");
  }
  return text + ")";
}
