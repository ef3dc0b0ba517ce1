#pragma once

#include <span>
#include <string>
#include <vector>

#include "core/json.h"

namespace trainer {

/// Architecture overrides, like timm's keyword arguments. Each take leaves its value as it
/// is unless the name was given, and throws InputError if what was given does not fit.
class Arguments {
 public:
  /// Parses name=value strings. Of two with one name, the later wins.
  explicit Arguments(const std::vector<std::string>& written);

  static std::string write(const std::string& name, const Json& value);
  /// Whether timm lacks this argument, which weights from Transformers need.
  static bool is_beyond_timm(const std::string& name);
  const Json& all() const { return values_; }

  template <class Number>
  void take(const char* name, Number& value, double low, double high) const {
    if (values_.contains(name))
      value =
          static_cast<Number>(number(name, values_[name], low, high, std::is_integral_v<Number>));
  }
  void take(const char* name, bool& value) const;
  /// Returns the index of the argument's value in `choices`, or nothing if it was not given.
  std::optional<size_t> choice(const char* name, const std::vector<std::string>& choices) const;
  void take_depths(const char* name, std::span<int> depths) const;
  /// Takes the first of a list of four widths, each of which must be twice the one before.
  void take_doubling(const char* name, int64_t& first) const;

 private:
  static double number(const char* name, const Json& value, double low, double high, bool whole);
  const Json& list(const char* name, size_t length) const;

  Json values_ = Json::object();
};

}  // namespace trainer
