#include "trainer/models/registry.h"

#include <algorithm>

#include "core/error.h"
#include "core/text.h"
#include "models/families.h"

namespace trainer {

namespace {

Registry& the_registry() {
  // Listed here because the linker would drop files that only register themselves.
  static Registry models = [] {
    Registry entries;
    for (const auto add : {add_cotnets, add_nes_nets, add_videomaes, add_zennets}) add(entries);
    for (ModelEntry& entry : entries) entry.defaults.in_timm = false;
    for (const auto add : {add_convnexts, add_densenets, add_efficientnets, add_regnets,
                           add_resnets, add_swins, add_vits})
      add(entries);
    std::ranges::sort(entries, natural_less, &ModelEntry::name);
    return entries;
  }();
  return models;
}

}  // namespace

ModelDefaults ModelDefaults::centered() const {
  ModelDefaults copy = *this;
  copy.mean = copy.std = {0.5, 0.5, 0.5};
  return copy;
}

void register_model(ModelEntry entry) {
  Registry& models = the_registry();
  if (entry.name.find('.') != std::string::npos ||
      std::ranges::count(models, entry.name, &ModelEntry::name) > 0)
    throw Error("cannot register '{}': the name is taken, or has a dot", entry.name);
  entry.defaults.in_timm = false;
  const auto place = std::ranges::upper_bound(models, entry.name, natural_less, &ModelEntry::name);
  models.insert(place, std::move(entry));
}

const std::vector<ModelEntry>& all_models() { return the_registry(); }

const ModelEntry& find_model(const std::string& name) {
  std::vector<std::string> names;
  for (const ModelEntry& entry : all_models()) {
    if (entry.name == name) return entry;
    names.push_back(entry.name);
  }
  throw InputError(
      "there is no model '{}'; the nearest is '{}', `trainer models` lists all, and "
      "model.torchscript takes others",
      name, nearest(name, names));
}

}  // namespace trainer
