#pragma once

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <stdexcept>
#include <utility>

namespace trainer {

/// A failure whose message is meant for the user. The program exits with 1.
class Error : public std::runtime_error {
 public:
  template <class... Args>
  explicit Error(fmt::format_string<Args...> format, Args&&... args)
      : std::runtime_error(fmt::format(format, std::forward<Args>(args)...)) {}
};

/// A bad config, file or command line: the user can fix it. The program exits with 2.
class InputError : public Error {
 public:
  using Error::Error;
};

}  // namespace trainer
