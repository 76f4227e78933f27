#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "base/error.hpp"

/// Values as bytes, for other ranks. Numbers are little-endian; strings and vectors follow their 32-bit lengths.
/// A struct takes part by listing its members: `void fields(auto& visit) { visit(first, second); }`.
namespace hetccl::wire {

static_assert(std::endian::native == std::endian::little);

template <class T>
concept Scalar = std::is_arithmetic_v<T> || std::is_enum_v<T>;

class Writer {
public:
  void operator()(const auto&... values) { (put(values), ...); }
  std::string take() { return std::move(bytes_); }

private:
  template <class T>
  void put(const T& value) {
    if constexpr (Scalar<T>) {
      bytes_.append(reinterpret_cast<const char*>(&value), sizeof value);
    } else if constexpr (std::is_convertible_v<T, std::string_view>) {
      const std::string_view text = value;
      put(static_cast<uint32_t>(text.size()));
      bytes_ += text;
    } else if constexpr (requires { value.begin(); }) {
      put(static_cast<uint32_t>(value.size()));
      for (const auto& element : value) put(element);
    } else {
      const_cast<T&>(value).fields(*this);
    }
  }

  std::string bytes_;
};

/// Throws if the bytes run out, so a length that lies costs no more memory than the bytes that are there.
class Reader {
public:
  explicit Reader(std::string_view bytes) : bytes_(bytes) {}

  void operator()(auto&... values) { (get(values), ...); }
  bool done() const { return bytes_.empty(); }

  template <class T>
  T next() {
    T value{};
    get(value);
    return value;
  }

  /// The next bytes as they are.
  std::string_view cut(size_t count) {
    if (count > bytes_.size()) throw Error(hetcclRemoteError, "a message from another rank is malformed");
    const std::string_view front = bytes_.substr(0, count);
    bytes_.remove_prefix(count);
    return front;
  }

private:
  template <class T>
  void get(T& value) {
    if constexpr (std::is_same_v<T, bool>) {
      value = next<uint8_t>() != 0;
    } else if constexpr (Scalar<T>) {
      std::memcpy(&value, cut(sizeof value).data(), sizeof value);
    } else if constexpr (std::is_convertible_v<T, std::string_view>) {
      value = cut(next<uint32_t>());
    } else if constexpr (requires { value.begin(); }) {
      for (auto count = next<uint32_t>(); count > 0; --count) get(value.emplace_back());
    } else {
      value.fields(*this);
    }
  }

  std::string_view bytes_;
};

std::string encode(const auto&... values) {
  Writer writer;
  writer(values...);
  return writer.take();
}

template <class T>
T decode(std::string_view bytes) {
  return Reader(bytes).next<T>();
}

}  // namespace hetccl::wire
