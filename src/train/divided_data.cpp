#include "train/divided_data.h"

#include <spdlog/spdlog.h>

#include "core/log.h"
#include "core/system.h"
#include "infer/feature_cache.h"
#include "infer/look_alikes.h"
#include "runtime/loaders.h"
#include "train/rank_0.h"

namespace trainer {
namespace {

// The features of all listed samples, on rank 0, with zeros for the unreadable. They are kept for
// the probe.
std::optional<at::Tensor> features_of_all(const Listing& listing, Runtime& runtime,
                                          const Evaluator& evaluator) {
  const Specs& specs = listing.specs;
  const auto model = [&] {
    const QuietLog quiet;  // the learner describes the same model
    return load_initial_backbone(specs.model, runtime.placement());
  }();
  const Backbone backbone =
      specs.run.origins.blaming("finetune.probe", [&] { return Backbone(*model); });
  const FeatureCache kept(specs, backbone, evaluator);
  LoaderSpec loading = specs.loader;
  loading.cache = CacheKind::kUnset;
  loading.max_unreadable = 1;
  const Splits& files = listing.files;
  std::vector<at::Tensor> parts;
  for (const auto& [list, title] : {std::pair{&files.train, "training"},
                                    {&files.val, "validation"},
                                    {files.test ? &*files.test : nullptr, "test"}}) {
    if (list == nullptr || list->paths.empty()) continue;
    Loader loader = evaluation_loader(loading, runtime, *list);
    const std::optional<Features> features = kept.of(loader, title);
    if (!features) return std::nullopt;
    at::Tensor& part = parts.emplace_back(at::zeros(
        {runtime.group.is_main() ? std::ssize(list->paths) : 0, backbone.plain().width()}));
    if (!features->samples.empty())
      part.index_copy_(0, at::tensor(features->samples),
                       features->file->read(features->ids).slice(1, 0, features->plain_width));
  }
  return at::cat(parts);
}

}  // namespace

std::optional<DividedData> divide_data(const Listing& listing, Runtime& runtime,
                                       const std::function<bool()>& should_stop) {
  const Specs& specs = listing.specs;
  const Group& group = runtime.group;
  const Evaluator evaluator{runtime, specs.loader, specs.run.metric, should_stop};
  std::optional<Divider> divider;
  if (group.is_main()) divider.emplace(listing.where, listing.files, listing.earlier);
  const bool has_probe = specs.run.probe != Probe::kUnset;
  const bool compares = divider && (has_probe || listing.files.val.paths.empty()) &&
                        divider->should_compare(kMaxComparedPictures);

  DividedData result;
  at::Tensor features;
  // Random features prove nothing, and a run may have outlived the weights that it started from.
  const bool has_weights = listing.earlier.has_snapshot ? fs::exists(specs.model.weights.named())
                                                        : !specs.model.weights.named().empty();
  result.has_features = on_rank_0_holds(group, compares && has_probe && has_weights);
  if (result.has_features) {
    const std::optional<at::Tensor> all = features_of_all(listing, runtime, evaluator);
    if (!all) return std::nullopt;
    features = *all;
  }
  const bool finished = on_rank_0(evaluator, [&](const std::function<void()>& tick) {
    if (!divider) return;
    const Stopwatch clock;
    if (compares)
      spdlog::info("Comparing {} images, to keep relatives together",
                   divider->samples().paths.size());
    result.division = divider->divide(
        compares ? find_look_alikes(divider->samples(), specs.loader.decode, features, tick)
                 : std::vector<Evidence>{});
    spdlog::debug("Finding the relatives took {:.1f} seconds", clock.seconds());
    if (const auto record = divider->record_of(result.division, compares))
      result.record = record->text();
  });
  if (!finished) return std::nullopt;
  if (group.size() > 1) {
    std::string bytes;
    Json::to_cbor(result.division, bytes);
    result.division = Json::from_cbor(group.broadcast(std::move(bytes)));
  }
  return result;
}

}  // namespace trainer
