#include "infer/feature_cache.h"

#include <spdlog/spdlog.h>

#include "core/fingerprint.h"
#include "core/folders.h"

namespace trainer {
namespace {

// Describes everything besides the sample's file that its features depend on.
std::string recipe_of(const Specs& specs, const Backbone& backbone, const Runtime& runtime) {
  const ModelSpec& model = specs.model;
  const DecodeOptions& decode = specs.loader.decode;
  std::string text =
      fmt::format("{} {} {} {} {} {} {} {} {} {} {} {}", model.architecture(),
                  model.options.arguments, name_of(model.options.pool), model.batch_norm.eps,
                  backbone.checksum(), model.input.preprocessing().dump(), specs.loader.eval.views,
                  decode.exif_orientation, decode.shrink_to, decode.value_range, decode.background,
                  c10::toString(runtime.amp_dtype.value_or(at::kFloat)));
  if (const auto& video = specs.loader.video)
    text += fmt::format(" {} {}", static_cast<int>(video->sampler.kind), video->sampler.rate);
  return text;
}

std::vector<int64_t> as_on_rank_0(const Group& group, std::vector<int64_t> values) {
  const at::Tensor count = at::tensor(std::ssize(values));
  group.broadcast(count);
  values.resize(count.item<int64_t>());
  if (!values.empty())
    group.broadcast(at::from_blob(values.data(), {std::ssize(values)}, at::kLong));
  return values;
}

std::vector<uint64_t> ids_at(const std::vector<uint64_t>& ids, std::span<const int64_t> places) {
  std::vector<uint64_t> chosen;
  chosen.reserve(places.size());
  for (const int64_t place : places) chosen.push_back(ids[place]);
  return chosen;
}

}  // namespace

at::Tensor Features::read(std::span<const int64_t> rows) const {
  return file->read(ids_at(ids, rows));
}

FeatureCache::FeatureCache(const Specs& specs, const Backbone& backbone, Evaluator evaluator)
    : backbone_(backbone), evaluator_(std::move(evaluator)) {
  if (!evaluator_.runtime.group.is_main()) return;
  const Fingerprint recipe(recipe_of(specs, backbone, evaluator_.runtime));
  file_ = std::make_shared<FeatureFile>(specs.run.folder / "features" / (recipe.text() + ".bin"),
                                        backbone.width());
}

std::optional<Features> FeatureCache::of(Loader& loader, std::string_view split) const {
  const Dataset& dataset = loader.dataset();
  std::vector<uint64_t> ids;
  std::vector<int64_t> missing;
  for (int64_t i = 0; file_ && i < dataset.size(); ++i) {
    ids.push_back(identity_of(dataset.name(i)));
    if (!file_->has(ids.back())) missing.push_back(i);
  }
  missing = as_on_rank_0(evaluator_.runtime.group, std::move(missing));
  if (!split.empty()) {
    spdlog::info("Features of the {} split: {} to compute, {} kept", split, missing.size(),
                 dataset.size() - std::ssize(missing));
  }
  const auto keep = [&](std::span<const int64_t> samples, const at::Tensor& features) {
    file_->append(ids_at(ids, samples), features);
  };
  if (!embed_samples(backbone_, loader, missing, evaluator_, keep)) return std::nullopt;
  Features features{file_};
  for (int64_t i = 0; i < std::ssize(ids); ++i) {
    if (file_->has(ids[i])) features.samples.push_back(i);
  }
  features.ids = ids_at(ids, features.samples);
  return features;
}

Evaluator FeatureCache::evaluator(std::string split) const {
  Evaluator through_features = evaluator_;
  through_features.cached_outputs =
      [kept = *this, split = std::move(split)](Loader& loader) -> std::optional<KnownOutputs> {
    const std::optional<Features> features = kept.of(loader, split);
    if (!features) return std::nullopt;
    return KnownOutputs{features->samples,
                        [all = *features, head = kept.backbone_.head()](
                            std::span<const int64_t> rows) { return head(all.read(rows)); }};
  };
  return through_features;
}

}  // namespace trainer
