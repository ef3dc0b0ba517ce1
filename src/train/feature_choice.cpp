#include "train/feature_choice.h"

#include <spdlog/spdlog.h>

#include "dataset/split/splitting.h"

namespace trainer {
namespace {

// The plain head exports to timm, so the other must do clearly better.
constexpr double kMostLossOfRichHead = 0.85;
constexpr int64_t kRowsForDeviation = 4096;

at::Tensor scaled_features(const at::Tensor& features, const at::Tensor& scales) {
  return features.slice(1, 0, scales.numel()) * scales;
}

}  // namespace

FeatureChoice::FeatureChoice(const Examples& examples, int64_t plain_width, const Task& task,
                             int64_t outputs, at::Device device, const HeadFit::Tick& tick)
    : folds_(examples.folds) {
  const auto add = [&](const at::Tensor& scales) {
    Examples own = examples;
    own.features = [read = examples.features, scales](std::span<const int64_t> rows) {
      return scaled_features(read(rows), scales);
    };
    candidates_.push_back({scales, HeadFit(std::move(own), task, outputs, device, tick)});
  };
  add(at::ones({plain_width}));
  const at::Tensor some = examples.features(evenly_spaced(std::ssize(folds_), kRowsForDeviation));
  all_features_ = some.size(1);
  if (all_features_ == plain_width || !candidates_[0].fit.validated()) return;
  const at::Tensor deviations = some.std(0);
  add(deviations.clamp_min(0.01 * deviations.mean().item<double>() + 1e-12).reciprocal());
  spdlog::debug(
      "With all features, the held-out loss is {:.3f} times the plain head's",
      candidates_[1].fit.least_losses().back() / candidates_[0].fit.least_losses().back());
}

const FeatureChoice::Candidate& FeatureChoice::chosen(int without_fold) const {
  const auto loss = [&](const Candidate& one) { return one.fit.least_losses()[without_fold]; };
  return loss(candidates_.back()) < kMostLossOfRichHead * loss(candidates_[0]) ? candidates_.back()
                                                                               : candidates_[0];
}

std::pair<LinearHead, double> FeatureChoice::on_all_rows() const {
  const auto& [scales, best] = chosen(HeadFit::kFolds);
  const auto [head, loss] = best.on_all_rows();
  return {{at::constant_pad_nd(head.weight * scales, {0, all_features_ - width()}), head.bias},
          loss};
}

std::function<at::Tensor(const at::Tensor&, std::span<const int64_t>)>
FeatureChoice::held_out_heads() const {
  std::vector<bool> is_rich;
  is_rich.reserve(folds_.size());
  for (const int fold : folds_) is_rich.push_back(&chosen(fold) != candidates_.data());
  const auto heads_of = [](const Candidate& one) {
    return [scales = one.scales, heads = one.fit.held_out_heads()](const at::Tensor& features,
                                                                   std::span<const int64_t> rows) {
      return heads(scaled_features(features, scales), rows);
    };
  };
  if (candidates_.size() == 1) return heads_of(candidates_[0]);
  return [is_rich, plain = heads_of(candidates_[0]), rich = heads_of(candidates_[1])](
             const at::Tensor& features, std::span<const int64_t> rows) {
    at::Tensor outputs = plain(features, rows);
    const at::Tensor others = rich(features, rows);
    for (int64_t i = 0; i < std::ssize(rows); ++i) {
      if (is_rich[rows[i]]) outputs[i] = others[i];
    }
    return outputs;
  };
}

}  // namespace trainer
