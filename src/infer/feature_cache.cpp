#include "infer/feature_cache.h"

#include <spdlog/spdlog.h>

#include "core/fingerprint.h"
#include "core/folders.h"
#include "infer/forward_pass.h"

namespace trainer {
namespace {

// Describes everything besides the sample's file that its features depend on.
std::string recipe_of(const ModelSpec& model, uint32_t checksum, const LoaderSpec& loading,
                      const Runtime& runtime) {
  const DecodeOptions& decode = loading.decode;
  std::string text =
      fmt::format("{} {} {} {} {} {} {} {} {} {} {} {}", model.architecture(),
                  model.options.arguments, name_of(model.options.pool), model.batch_norm.eps,
                  checksum, model.input.preprocessing().dump(), loading.eval.views,
                  decode.exif_orientation, decode.shrink_to, decode.value_range, decode.background,
                  c10::toString(runtime.amp_dtype.value_or(at::kFloat)));
  if (const auto& video = loading.video)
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

std::shared_ptr<FeatureFile> open_kept_rows(const fs::path& folder, const ModelSpec& model,
                                            uint32_t checksum, const LoaderSpec& loading,
                                            const Runtime& runtime, int64_t width,
                                            std::string_view view) {
  if (!runtime.group.is_main()) return nullptr;
  const Fingerprint recipe(recipe_of(model, checksum, loading, runtime).append(view));
  return std::make_shared<FeatureFile>(folder / "features" / (recipe.text() + ".bin"), width);
}

std::optional<Features> kept_rows(const std::shared_ptr<FeatureFile>& file,
                                  const RowComputation& recipe, Loader& loader,
                                  const Evaluator& evaluator, std::string_view split) {
  const Dataset& dataset = loader.dataset();
  std::vector<uint64_t> ids;
  std::vector<int64_t> missing;
  for (int64_t i = 0; file && i < dataset.size(); ++i) {
    ids.push_back(identity_of(dataset.name(i)));
    if (!file->has(ids.back())) missing.push_back(i);
  }
  missing = as_on_rank_0(evaluator.runtime.group, std::move(missing));
  if (!split.empty()) {
    spdlog::info("{} of the {} split: {} to compute, {} kept", recipe.title, split, missing.size(),
                 dataset.size() - std::ssize(missing));
  }
  const auto keep = [&](std::span<const int64_t> samples, const at::Tensor& features) {
    file->append(ids_at(ids, samples), features);
  };
  if (!compute_rows(recipe, loader, missing, evaluator, keep)) return std::nullopt;
  Features features{file, recipe.width};
  for (int64_t i = 0; i < std::ssize(ids); ++i) {
    if (file->has(ids[i])) features.samples.push_back(i);
  }
  features.ids = ids_at(ids, features.samples);
  return features;
}

FeatureCache::FeatureCache(const Specs& specs, const Backbone& backbone, Evaluator evaluator)
    : backbone_(backbone),
      evaluator_(std::move(evaluator)),
      file_(open_kept_rows(specs.run.folder, specs.model, backbone.checksum(), specs.loader,
                           evaluator_.runtime, backbone.width())) {}

std::optional<Features> FeatureCache::of(Loader& loader, std::string_view split) const {
  ForwardPass forward(backbone_.model(), evaluator_.runtime, backbone_);
  const auto compute = [&](const Batch& batch) { return forward(batch).mean_features(); };
  std::optional<Features> features =
      kept_rows(file_, {"Features", backbone_.width(), compute}, loader, evaluator_, split);
  if (features) features->plain_width = backbone_.plain().width();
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
