#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/error.hpp"
#include "base/text.hpp"

namespace hetccl::topology_file {

/// A value of the file, which may be absent, with its path for errors.
class Field {
public:
  Field(const nlohmann::json* value, std::string path) : value_(value), path_(std::move(path)) {}

  bool present() const { return value_ && !value_->is_null(); }
  Error error(std::string_view problem) const {
    return {hetcclInvalidArgument, "{} {}", path_.empty() ? "the topology" : path_, problem};
  }

  const Field& required() const {
    if (!present()) throw error("is missing");
    if (value_->is_string() && text().empty()) throw error("is empty");
    return *this;
  }

  /// A misspelt name would otherwise pass for an absent field.
  void allowOnly(std::initializer_list<std::string_view> names) const {
    if (!present()) return;
    if (!value_->is_object()) throw error("must be an object");
    for (const auto& member : value_->items()) {
      if (std::find(names.begin(), names.end(), member.key()) != names.end()) continue;
      throw error(fmt::format("has a field '{:.100}', which is not one of {}", member.key(), fmt::join(names, ", ")));
    }
  }

  Field operator[](const char* name) const {
    return {present() && value_->contains(name) ? &value_->at(name) : nullptr,
            (path_.empty() ? "" : path_ + ".") + name};
  }

  std::vector<Field> list(size_t most) const {
    std::vector<Field> elements;
    if (!present()) return elements;
    if (!value_->is_array() || value_->size() > most) throw error(fmt::format("must be a list of at most {}", most));
    for (const auto& element : *value_) elements.emplace_back(&element, fmt::format("{}[{}]", path_, elements.size()));
    return elements;
  }

  std::string text(const std::string& absent = {}) const {
    if (!present()) return absent;
    if (!value_->is_string()) throw error("must be text in quotes");
    return std::string(trim(value_->get_ref<const std::string&>()));
  }

  template <class Number>
  Number number(Number most, Number absent = 0) const {
    if (!present()) return absent;
    const double value = value_->is_number() ? value_->get<double>() : -1;
    if (value >= 0 && value <= most && static_cast<Number>(value) == value) return static_cast<Number>(value);
    throw error(fmt::format("must be a {}number from 0 to {}{}", std::is_integral_v<Number> ? "whole " : "", most,
                            value_->is_string() ? ", with no quotes" : ""));
  }

private:
  const nlohmann::json* value_;
  std::string path_;
};

}  // namespace hetccl::topology_file
