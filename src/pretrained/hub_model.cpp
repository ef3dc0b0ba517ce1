#include "pretrained/hub_model.h"

#include <spdlog/spdlog.h>

#include "checkpoint/shard_index.h"
#include "pretrained/card.h"
#include "pretrained/hub/hub.h"
#include "pretrained/hub/variables.h"

namespace trainer {
namespace {

fs::path fetch_from(const std::string& id, const std::vector<std::string>& names) {
  const auto with_advice = [&](const Error& error) {
    return fmt::format(
        "{}. Without a network, put model.safetensors, config.json and any {} from {}/{} into a "
        "folder, and name that in model.pretrained_path. To do without pretrained weights, use "
        "`trainer init --recipe scratch`",
        error.what(), kProcessorFile, hub::endpoint(), id.substr(0, id.find('@')));
  };
  const HubModel hub(id);
  try {
    return hub.fetch(names);
  } catch (const InputError& error) {
    if (!hub::is_offline()) throw;
    throw InputError("{}", with_advice(error));
  } catch (const Error& error) {
    throw Error("{}", with_advice(error));
  }
}

}  // namespace

std::vector<std::string> weight_file_names() {
  return {"model.safetensors", "model.safetensors.index.json", "pytorch_model.bin",
          "pytorch_model.bin.index.json"};
}

std::string hub_id(const ModelSpec& model) {
  const std::string& name = model.name;
  if (name.starts_with(kHubPrefix)) return name.substr(kHubPrefix.size());
  if (model.script.empty()) find_model(model.architecture());  // a typo needs no network
  if (name != model.architecture()) return "timm/" + name;
  const std::string& tag = find_model(name).defaults.tag;
  if (tag.empty())
    throw InputError("{} has no weights on the hub; set model.pretrained_path to a file", name);
  return fmt::format("timm/{}.{}", name, tag);
}

fs::path fetch_card(const std::string& id) {
  fs::path card = fetch_from(id, {"config.json"});
  try {
    if (is_transformers_card(card)) fetch_from(id, {kProcessorFile});
  } catch (const InputError& error) {
    spdlog::debug("{}", error.what());  // reading the card warns that the file is missing
  }
  return card;
}

fs::path fetch_weights(const std::string& id) {
  fs::path file = fetch_from(id, weight_file_names());
  if (!is_shard_index(file)) return file;
  for (const std::string& shard : shards_of(file)) fetch_from(id, {shard});
  return file;
}

}  // namespace trainer
