#include "train/blending.h"

#include <spdlog/spdlog.h>

#include "dataset/split/splitting.h"
#include "infer/feature_cache.h"
#include "infer/forward_pass.h"
#include "loader/collate.h"
#include "models/probe_blend.h"
#include "task/intervals.h"
#include "train/optimism.h"
#include "train/rank_0.h"

namespace trainer {
namespace {

constexpr int64_t kMaxBlendSamples = 2048;
// Below this, the probe is not worth its time. As far from 1, the fine-tuned blocks are not.
constexpr double kLeastShare = 0.125;

double share_at(size_t index) { return static_cast<double>(index) / (kBlendShares - 1); }

// For classes and tags this is the Brier score, which a few sure mistakes cannot dominate. It is
// taken at the best temperature, since calibration mends a model that is too sure or too shy.
double error_of(const Task& task, const at::Tensor& outputs, const at::Tensor& targets) {
  if (!task.probabilities(outputs).defined())
    return task.loss(outputs, {targets}, {}).item<double>();
  const at::Tensor truth = targets.dim() == 1
                               ? at::one_hot(targets, outputs.size(1))
                               : targets.to(at::kFloat).masked_fill(targets < 0, NAN);
  double least = INFINITY;
  for (const double temperature : {0.5, 0.7, 1.0, 1.4, 2.0, 2.8, 4.0}) {
    const at::Tensor errors = task.probabilities(outputs / temperature) - truth;
    least = std::min(least, errors.square().nanmean().item<double>());
  }
  return least;
}

// What the two models make of the same validation samples, on rank 0.
class BothOutputs {
 public:
  explicit BothOutputs(Run& run) : run_(run), dataset_(run.val_loader.dataset()) {}

  // Returns false if it is told to stop.
  bool compute(const Evaluator& evaluator) {
    Classifier& model = run_.learner.model();
    const Backbone probe(model.blend->probe());
    const auto kept = FeatureCache(run_.specs(), probe, evaluator).of(run_.val_loader, "");
    if (!kept) return false;
    model.blend->share = 0;
    ForwardPass forward(model, run_.runtime);
    const RowComputation recipe{
        .title = "Blending",
        .width = run_.specs().model.options.num_classes,
        .compute = [&](const Batch& batch) { return forward(batch).rows(run_.learner.task()); },
        .quiet_seconds = 10,
        .skips_non_finite = true};
    std::vector<at::Tensor> parts;
    std::vector<int64_t> rows;
    const auto keep = [&](std::span<const int64_t> readable, const at::Tensor& outputs) {
      for (int64_t i = 0; i < std::ssize(readable); ++i) {
        const auto found = std::ranges::lower_bound(kept->samples, readable[i]);
        if (found == kept->samples.end() || *found != readable[i]) continue;
        samples_.push_back(readable[i]);
        rows.push_back(found - kept->samples.begin());
        parts.push_back(outputs[i]);
      }
    };
    if (!compute_rows(recipe, run_.val_loader, evenly_spaced(dataset_.size(), kMaxBlendSamples),
                      evaluator, keep))
      return false;
    if (rows.empty()) return true;
    tuned_ = at::stack(parts);
    probe_ = probe.head()(kept->read(rows));
    is_whole_ = rows.size() == kept->samples.size();
    return true;
  }

  const std::vector<int64_t>& samples() const { return samples_; }
  /// Whether these are all the readable samples.
  bool is_whole() const { return is_whole_; }

  // Judges by the samples that `counts`, without those that have a relative in training.
  double choose_share(const std::function<bool(int64_t sample)>& counts) const {
    const SampleList& list = *dataset_.list();
    std::vector<int64_t> rows;
    std::vector<int64_t> used;
    std::vector<int64_t> labels;
    for (int64_t row = 0; row < std::ssize(samples_); ++row) {
      const int64_t sample = samples_[row];
      if (!counts(sample) || (!list.leaked.empty() && list.leaked[sample] != 0)) continue;
      rows.push_back(row);
      used.push_back(sample);
      labels.push_back(dataset_.label(sample));
    }
    if (rows.empty()) return 0.5;
    const std::shared_ptr<const Task> task = make_task(run_.learner.task().spec());
    const at::Tensor targets = targets_of(dataset_, labels, at::kCPU);
    BlendLosses losses;
    for (size_t i = 0; i < losses.size(); ++i)
      losses.at(i) = error_of(*task, blended(rows, at::scalar_tensor(share_at(i))), targets);
    return likely_share(losses, independent_count(used, group_numbers(list)));
  }

  // An evaluator that takes these outputs, with the probe's share in each row.
  Evaluator evaluator(Evaluator plain, std::vector<double> shares) const {
    plain.cached_outputs = [this, shares = std::move(shares)](Loader&) {
      return KnownOutputs{
          samples_, [&](std::span<const int64_t> rows) {
            const at::Tensor chosen = at::tensor(at::ArrayRef(rows.data(), rows.size()));
            return blended(rows, at::tensor(shares).index_select(0, chosen).unsqueeze(1));
          }};
    };
    return plain;
  }

 private:
  at::Tensor blended(std::span<const int64_t> rows, const at::Tensor& share) const {
    const at::Tensor chosen = at::tensor(at::ArrayRef(rows.data(), rows.size()));
    return at::lerp(tuned_.index_select(0, chosen), probe_.index_select(0, chosen),
                    share.to(at::kFloat));
  }

  Run& run_;
  const Dataset& dataset_;
  std::vector<int64_t> samples_;
  at::Tensor tuned_;
  at::Tensor probe_;
  bool is_whole_ = false;
};

}  // namespace

// The posterior mean under a flat prior. The likelihood is that of normal errors of unknown size,
// two for each sample, which needs no unit for the loss.
double likely_share(const BlendLosses& losses, double samples) {
  constexpr double kTiny = 1e-6;
  const double least = std::ranges::min(losses) + kTiny;
  double sum = 0;
  double weights = 0;
  for (size_t i = 0; i < losses.size(); ++i) {
    const double weight = std::pow(least / (losses.at(i) + kTiny), samples);
    sum += weight * share_at(i);
    weights += weight;
  }
  const double mean = sum / weights;
  if (std::isnan(mean)) return 0.5;
  return mean < kLeastShare ? 0 : std::round(100 * mean) / 100;
}

std::optional<BlendedEpoch> blend_and_score(Run& run, const Evaluator& evaluator) {
  Classifier& model = run.learner.model();
  const Task& task = run.learner.task();
  BothOutputs both(run);
  if (!both.compute(evaluator)) return std::nullopt;
  const at::Tensor chosen =
      at::scalar_tensor(both.choose_share([](int64_t) { return true; }), at::kDouble);
  run.runtime.group.broadcast(chosen);
  const double share = model.blend->share = chosen.item<double>();
  spdlog::info("The blend: {:.0f}% of the probe, and {:.0f}% of the fine-tuned blocks", 100 * share,
               100 - 100 * share);

  // Views are merged after they are blended, so then the model must run again.
  const bool is_known =
      on_rank_0_holds(run.runtime.group, both.is_whole() && run.specs().loader.eval.views == 1 &&
                                             !run.specs().loader.video);
  const auto score = [&](const Evaluator& by) {
    return by(model, task, run.val_loader, Evaluator::Use::kValidation);
  };
  std::vector shares(both.samples().size(), share);
  std::optional<ScoredSplit> validation =
      score(is_known ? both.evaluator(evaluator, shares) : evaluator);
  if (!validation) return std::nullopt;
  BlendedEpoch epoch{std::move(*validation), std::nullopt, share <= 1 - kLeastShare};
  if (!is_known) return epoch;

  const std::vector<int> folds = folds_of(*run.val_loader.dataset().list(), kChoosingFolds);
  for (int fold = 0; fold < kChoosingFolds; ++fold) {
    const double without = both.choose_share([&](int64_t sample) { return folds[sample] != fold; });
    for (size_t row = 0; row < shares.size(); ++row) {
      if (folds[both.samples()[row]] == fold) shares[row] = without;
    }
  }
  if (const std::optional<ScoredSplit> unbiased = score(both.evaluator(evaluator, shares)))
    epoch.cross_fitted = unbiased->scored;
  return epoch;
}

}  // namespace trainer
