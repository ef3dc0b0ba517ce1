#include "checkpoint/shard_index.h"

#include "core/error.h"
#include "core/json.h"

namespace trainer {

std::set<std::string> shards_of(const fs::path& index) {
  const auto parsed =
      nlohmann::json::parse(read_file(index, 16 << 20), nullptr, /*allow_exceptions=*/false);
  if (!parsed.contains("weight_map") || parsed["weight_map"].empty())
    throw InputError("{} is no index of weight files: it has no weight_map", index);
  std::set<std::string> names;
  for (const nlohmann::json& entry : parsed["weight_map"]) {
    const std::string name = entry.is_string() ? entry.get<std::string>() : "";
    if (name.empty() || name[0] == '.' || is_shard_index(name) ||
        !std::ranges::all_of(name, [](unsigned char c) {
          return std::isalnum(c) != 0 || c == '-' || c == '_' || c == '.';
        }))
      throw InputError("{} lists something other than a weight file beside it", index);
    names.insert(name);
  }
  return names;
}

}  // namespace trainer
