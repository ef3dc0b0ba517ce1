#include "infer/labelling_queue.h"

#include <spdlog/spdlog.h>

#include <numeric>
#include <queue>

#include "core/text.h"
#include "task/guesses.h"

namespace trainer {
namespace {

// Their likenesses take 64 MiB.
constexpr size_t kMaxCandidates = 4096;
constexpr int64_t kPicturesToLabel = 500;

// From 0 to 1: how near the answer is to being another. Numbers do not say.
at::Tensor doubts_in(const Task& task, const at::Tensor& outputs) {
  const LabelKind kind = find_task(task.spec().name).labels;
  if (kind == LabelKind::kNumbers) return at::ones({outputs.size(0)});
  const at::Tensor shares = task.probabilities(outputs);
  if (kind == LabelKind::kTags || shares.size(1) == 1) return 1 - (2 * shares - 1).abs().amin(1);
  const at::Tensor best = std::get<0>(shares.topk(2, 1));
  return 1 - best.select(1, 0) + best.select(1, 1);
}

}  // namespace

std::vector<int64_t> labelling_order(const at::Tensor& doubts, const at::Tensor& features,
                                     int64_t count) {
  at::Tensor directions = features - features.mean(0);
  directions /= directions.norm(2, 1, /*keepdim=*/true).clamp_min(1e-12);
  const at::Tensor likeness = directions.mm(directions.t()).clamp_min_(0);
  at::Tensor covered = at::zeros_like(doubts);
  const auto gain_of = [&](int64_t row) {
    return (likeness[row] - covered).clamp_min_(0).dot(doubts).item<float>();
  };
  // Gains only shrink, so one that is still the largest when brought up to date is the largest.
  std::priority_queue<std::pair<float, int64_t>> gains;
  for (int64_t row = 0; row < doubts.numel(); ++row) gains.emplace(gain_of(row), -row);
  std::vector<int64_t> order;
  while (std::ssize(order) < count && !gains.empty()) {
    const int64_t row = -gains.top().second;
    gains.pop();
    if (const float gain = gain_of(row); !gains.empty() && gain < gains.top().first) {
      gains.emplace(gain, -row);
      continue;
    }
    order.push_back(row);
    covered = covered.maximum(likeness[row]);
  }
  return order;
}

void LabellingQueue::add(std::span<const int64_t> samples, const at::Tensor& outputs,
                         const at::Tensor& features) {
  const at::Tensor doubts = doubts_in(task_, outputs);
  for (int64_t row = 0; row < std::ssize(samples); ++row, ++seen_) {
    candidates_.push_back({samples[row], doubts[row].item<double>(),
                           Rng(samples[row], Purpose::kSample).bits(),
                           predicted_label(task_, Scored::row<double>(outputs, row)),
                           features.defined() ? features[row].clone() : features});
  }
  if (candidates_.size() >= 2 * kMaxCandidates) keep_most_doubtful();
}

void LabellingQueue::keep_most_doubtful() {
  std::ranges::sort(candidates_, std::greater{},
                    [](const Candidate& one) { return std::pair{one.doubt, one.lot}; });
  candidates_.resize(std::min(candidates_.size(), kMaxCandidates));
}

void LabellingQueue::write_page(const fs::path& file, const Dataset& dataset,
                                const Labelling& labelling) {
  keep_most_doubtful();
  std::vector<int64_t> order(std::min(std::ssize(candidates_), kPicturesToLabel));
  std::iota(order.begin(), order.end(), 0);
  if (!order.empty() && candidates_[0].features.defined()) {
    std::vector<float> doubts;
    std::vector<at::Tensor> features;
    for (const Candidate& one : candidates_) {
      doubts.push_back(static_cast<float>(one.doubt));
      features.push_back(one.features);
    }
    order = labelling_order(at::tensor(doubts), at::stack(features).nan_to_num(), kPicturesToLabel);
  }
  Json pictures = Json::array();
  for (const int64_t row : order) {
    const Candidate& one = candidates_[row];
    pictures.push_back(
        {{"path",
          to_valid_utf8(fs::absolute(dataset.name(one.sample)).lexically_normal().native())},
         {"label", one.label},
         {"jpeg", thumbnail([&](int64_t i) { return first_view(dataset, i); }, one.sample)}});
  }
  trainer::write_page(
      file, "src/report/unlabelled.js",
      {{"pictures", pictures}, {"total", seen_}, {"labelling", labelling.describe()}});
  spdlog::info("{} to label: {}", counted(std::ssize(order), "picture"), file);
}

}  // namespace trainer
