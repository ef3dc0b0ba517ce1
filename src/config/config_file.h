#pragma once

#include "config/keys.h"

namespace trainer {

/// A config.yaml in the making: keys in order, each perhaps with a comment. yaml-cpp writes it.
class ConfigFile {
 public:
  /// Takes the keys and comments of a config that ships with trainer.
  static ConfigFile from_text(const std::string& yaml);
  /// Sets every key to the config's value, or only those that were given.
  static ConfigFile of(const Config& config, bool with_defaults);

  /// Adds a line to the comment at the top.
  void add_heading(const std::string& line) { heading_.push_back(line); }
  /// Sets a key by its full name, such as "solver.lr". An existing key keeps its position.
  void set(const std::string& name, Json value, std::string comment = {});
  void set(const Key& key, const Config& config) { set(key.name, key.get(config)); }

  std::string text() const;

 private:
  struct Entry {
    std::string name;
    Json value;
    std::string comment;
    /// The value is text as the file had it, numbers too.
    bool is_as_written = false;
  };

  std::string section_text(std::string_view section) const;

  std::vector<std::string> heading_;
  std::vector<Entry> entries_;
};

}  // namespace trainer
