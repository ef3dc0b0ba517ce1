#include "trainer/models/registry.h"

#include <algorithm>

#include "models/families.h"
#include "trainer/core/error.h"
#include "trainer/core/text.h"

namespace trainer {

ModelDefaults ModelDefaults::centered() const {
  ModelDefaults copy = *this;
  copy.mean = copy.std = {0.5, 0.5, 0.5};
  return copy;
}

const std::vector<ModelEntry>& all_models() {
  // Listed here because the linker would drop files that only register themselves.
  static const Registry models = [] {
    Registry entries;
    for (const auto add : {add_convnexts, add_cotnets, add_efficientnets, add_nes_nets, add_resnets,
                           add_swins, add_videomaes, add_vits, add_zennets})
      add(entries);
    std::ranges::sort(entries, natural_less, &ModelEntry::name);
    return entries;
  }();
  return models;
}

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
