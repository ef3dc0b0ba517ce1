#include "tools/catalog/catalog.h"

#include <fnmatch.h>

#include "trainer/models/registry.h"

namespace trainer {

namespace {

std::shared_ptr<Classifier> default_model(const ModelEntry& entry) {
  return entry.build(
      {.input = {entry.defaults.size, entry.defaults.size}, .video = {entry.defaults.frames}});
}

std::vector<int64_t> default_sample(const ModelDefaults& input) {
  if (input.frames > 0) return {3, input.frames, input.size, input.size};
  return {3, input.size, input.size};
}

}  // namespace

std::vector<LayerProfile> layers_of(const std::string& name) {
  const ModelEntry& entry = find_model(name);
  return profile_layers(*default_model(entry), default_sample(entry.defaults));
}

std::vector<ModelSummary> summarize_models(const std::string& pattern) {
  const std::string glob =
      pattern.find_first_of("*?[") == std::string::npos ? '*' + pattern + '*' : pattern;
  std::vector<ModelSummary> summaries;
  for (const ModelEntry& entry : all_models()) {
    if (fnmatch(glob.c_str(), entry.name.c_str(), FNM_CASEFOLD) != 0) continue;
    const auto model = default_model(entry);

    summaries.push_back({entry.name, entry.defaults.size, model->count_parameters(),
                         count_macs(*model, default_sample(entry.defaults))});
  }
  return summaries;
}

}  // namespace trainer
