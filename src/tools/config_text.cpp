#include "tools/config_text.h"

#include "config/yaml.h"

namespace trainer {

void write_key(std::string& yaml, const Key& key, const Config& config) {
  const bool is_nested = !key.section().empty();
  const std::string start = fmt::format("\n{}{}:", is_nested ? "  " : "", key.leaf());
  const std::string line = fmt::format("{} {}", start, yaml_value(key.get(config)));
  yaml.insert(0, "\n");
  size_t first = 0;
  size_t last = yaml.size();
  if (is_nested) {
    const std::string heading = fmt::format("\n{}:", key.section());
    if (yaml.find(heading) == std::string::npos) yaml += heading + '\n';
    first = last = yaml.find('\n', yaml.find(heading) + 1);
    while (yaml.compare(last, 2, "\n ") == 0) last = yaml.find('\n', last + 1);
  }
  if (const size_t old = yaml.find(start, first); old < last) {
    yaml.replace(old, yaml.find('\n', old + 1) - old, line);
  } else {
    // A top-level key goes below the opening comment.
    while (!is_nested && yaml.compare(first, 2, "\n#") == 0) first = yaml.find('\n', first + 1);
    yaml.insert(is_nested ? last : first, line);
  }
  yaml.erase(0, 1);
}

}  // namespace trainer
