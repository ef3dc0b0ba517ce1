#pragma once

#include "config/config.h"

namespace trainer {

/// Where the keys were set. A spec carries this, so that its user can blame a key and its line
/// without seeing the config.
class Origins {
 public:
  Origins() = default;
  explicit Origins(const Config& config)
      : file_(config.folder / "config.yaml"), places_(config.origins) {}

  /// Returns a message prefix that locates the key, such as "exp/config.yaml:12: solver.lr".
  std::string locate(std::string_view key) const {
    const auto found = places_.find(key);
    const std::string& place = found == places_.end() ? file_ : found->second;
    return place.empty() ? std::string(key) : fmt::format("{}: {}", place, key);
  }

  template <class... Args>
  [[noreturn]] void refuse(std::string_view key, fmt::format_string<Args...> format,
                           Args&&... args) const {
    throw InputError("{}: {}", locate(key), fmt::format(format, std::forward<Args>(args)...));
  }

  /// Returns what `check` returns, and blames `key` for any InputError that it throws.
  template <class Check>
  decltype(auto) blaming(std::string_view key, const Check& check) const {
    try {
      return check();
    } catch (const InputError& error) {
      refuse(key, "{}", error.what());
    }
  }

 private:
  std::string file_;
  decltype(Config::origins) places_;
};

}  // namespace trainer
