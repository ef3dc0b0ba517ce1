#include "pretrained/hub_model.h"

#include "checkpoint/shard_index.h"
#include "pretrained/card.h"
#include "pretrained/hub/variables.h"

namespace trainer {
namespace {

fs::path with_advice(const HubModel& hub, const std::function<fs::path()>& fetch) {
  const auto advised = [&](const Error& error) {
    return fmt::format(
        "{}. Without a network, put model.safetensors, config.json and any *processor_config.json "
        "from {}/{} into a folder, and name that in model.pretrained_path. To do without "
        "pretrained weights, use `trainer init --recipe scratch`",
        error.what(), hub::endpoint(), hub.repository());
  };
  try {
    return fetch();
  } catch (const InputError& error) {
    if (!hub::is_offline()) throw;
    throw InputError("{}", advised(error));
  } catch (const Error& error) {
    throw Error("{}", advised(error));
  }
}

// `folder` is the card's within the repository.
void fetch_processor(HubModel& hub, const fs::path& folder, const fs::path& card) {
  const std::vector<std::string> names = processor_file_names(card);
  // The last one comes last, and Transformers 4 caches no other.
  if (names.empty() || hub.is_cached(folder / names.back())) return;
  std::exception_ptr refusal;
  for (const std::string& name : names) {
    try {
      hub.find(folder / name);
    } catch (const InputError&) {
      refusal = std::current_exception();
    }
  }
  // A mirror may refuse a file that it lacks. Offline, reading the card warns if none is there.
  if (refusal && !hub::is_offline() && !hub.is_cached(folder / names.back()))
    std::rethrow_exception(refusal);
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

fs::path fetch_card(HubModel& hub) {
  return with_advice(hub, [&] {
    fs::path card = hub.fetch({kCardFile});
    fetch_processor(hub, "", card);
    return card;
  });
}

fs::path fetch_card(const std::string& id) {
  HubModel hub(id, {kCardFile});
  return fetch_card(hub);
}

fs::path fetch_weights(HubModel& hub, const std::vector<std::string>& names) {
  return with_advice(hub, [&] {
    fs::path file = hub.fetch(names);
    if (!is_shard_index(file)) return file;
    for (const std::string& shard : shards_of(file))
      hub.fetch({fs::path(names[0]).parent_path() / shard});
    return file;
  });
}

fs::path fetch_weights_at(const std::string& url) {
  const std::optional<HubFile> named = parse_hub_url(url);
  if (!named) return fetch_url(url);
  HubModel hub(named->id, {named->name});
  fs::path weights = fetch_weights(hub, {named->name});
  if (std::ranges::count(weight_file_names(), weights.filename().string()) == 0) return weights;
  return with_advice(hub, [&] {
    const fs::path folder = fs::path(named->name).parent_path();
    if (const fs::path card = hub.find(folder / kCardFile); !card.empty())
      fetch_processor(hub, folder, card);
    return weights;
  });
}

}  // namespace trainer
