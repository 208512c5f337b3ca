// Turns plain data into bytes and back. A struct is its fields, found by the
// compiler, so a field that is added later cannot be left out of a cached
// program or of its key. The bytes suit only the build that wrote them.

#ifndef KGEN_RUNTIME_ARCHIVE_H
#define KGEN_RUNTIME_ARCHIVE_H

#include "KGen/Runtime/Size.h"
#include "llvm/ADT/StringRef.h"
#include <cstring>
#include <functional>
#include <variant>

namespace kgen::archive {

template <typename T, template <typename...> class Template>
constexpr bool isInstance = false;
template <typename... Arguments, template <typename...> class Template>
constexpr bool isInstance<Template<Arguments...>, Template> = true;

template <typename T>
concept Sequence = requires(T list) { list.resize(0); };

#pragma clang diagnostic push
#pragma clang diagnostic ignored "-Wc++26-extensions"
void forEachField(auto &value, auto &visit) {
  auto &[... fields] = value;
  (visit(fields), ...);
}
#pragma clang diagnostic pop

/// Skips callbacks.
struct Writer {
  std::string bytes;

  template <typename T>
  void operator()(const T &value) {
    if constexpr (std::is_arithmetic_v<T> || std::is_enum_v<T>) {
      bytes.append(reinterpret_cast<const char *>(&value), sizeof(T));
    } else if constexpr (std::is_convertible_v<T, llvm::StringRef>) {
      (*this)(value.size());
      bytes += value;
    } else if constexpr (Sequence<T>) {
      (*this)(value.size());
      for (const auto &element : value)
        (*this)(element);
    } else if constexpr (isInstance<T, std::optional>) {
      (*this)(value.has_value());
      if (value)
        (*this)(*value);
    } else if constexpr (isInstance<T, std::variant>) {
      (*this)(value.index());
      std::visit(*this, value);
    } else if constexpr (std::is_same_v<T, Size>) {
      (*this)(value.getState());
    } else if constexpr (!isInstance<T, std::function>) {
      forEachField(value, *this);
    }
  }
};

/// A `StringRef` that it reads points into the bytes.
struct Reader {
  llvm::StringRef rest;
  bool hasFailed = false;

  template <typename T>
  void operator()(T &value) {
    if constexpr (std::is_arithmetic_v<T> || std::is_enum_v<T>) {
      llvm::StringRef bytes = take(sizeof(T));
      std::memcpy(&value, bytes.data(), bytes.size());
    } else if constexpr (std::is_convertible_v<T, llvm::StringRef>) {
      value = take(read<size_t>());
    } else if constexpr (Sequence<T>) {
      value.clear();
      for (auto count = read<size_t>(); count > 0 && !hasFailed; --count)
        (*this)(value.emplace_back());
    } else if constexpr (isInstance<T, std::optional>) {
      value.reset();
      if (read<bool>())
        (*this)(value.emplace());
    } else if constexpr (isInstance<T, std::variant>) {
      readAlternative(value, read<size_t>());
    } else if constexpr (std::is_same_v<T, Size>) {
      (*this)(value.getState());
    } else {
      forEachField(value, *this);
    }
  }

private:
  llvm::StringRef take(size_t count) {
    hasFailed |= count > rest.size();
    return std::exchange(rest, rest.substr(count)).take_front(count);
  }

  template <typename T>
  T read() {
    T value{};
    (*this)(value);
    return value;
  }

  template <typename... Types>
  void readAlternative(std::variant<Types...> &value, size_t index) {
    hasFailed |= index >= sizeof...(Types);
    ((index-- == 0 ? (*this)(value.template emplace<Types>()) : void()), ...);
  }
};

/// Describes a type's layout, and ignores the value.
struct Outliner {
  std::string text;

  template <typename T>
  void operator()(const T &value) {
    text += '(';
    if constexpr (std::is_arithmetic_v<T> || std::is_enum_v<T>)
      text += std::to_string(sizeof(T));
    else if constexpr (Sequence<T> || isInstance<T, std::optional>)
      (*this)(typename T::value_type());
    else if constexpr (isInstance<T, std::variant>)
      outlineAlternatives(value);
    else if constexpr (std::is_same_v<T, Size>)
      (*this)(value.getState());
    else
      forEachField(value, *this);
    text += ')';
  }

private:
  template <typename... Types>
  void outlineAlternatives(const std::variant<Types...> &) {
    ((*this)(Types()), ...);
  }
};

} // namespace kgen::archive

#endif // KGEN_RUNTIME_ARCHIVE_H
