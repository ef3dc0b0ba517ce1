#include "infer/calibration.h"

#include <spdlog/spdlog.h>

#include "infer/kmeans.h"
#include "pretrained/trained.h"

namespace trainer {
namespace {

constexpr double kShareCalledUnknown = 0.05;

at::Tensor cosine_distances(const at::Tensor& rows, const at::Tensor& centres) {
  return 1 - l2_normalize(rows.to(at::kFloat)).mm(l2_normalize(centres.to(at::kFloat)).t());
}

// With one scale for all, a varied class would be called unknown far more often than the rest.
// With the whole spacing rather than its root, foreign pictures would pass for that class.
at::Tensor scales_of(const at::Tensor& centres) {
  constexpr int64_t kNeighbours = 5;
  constexpr int64_t kRowsAtOnce = 1024;
  const int64_t count = std::min(kNeighbours + 1, centres.size(0));  // the nearest is itself
  if (count == 1) return at::ones(1);
  std::vector<at::Tensor> spacings;
  for (const at::Tensor& rows : centres.split(kRowsAtOnce)) {
    const auto [nearest, which] = cosine_distances(rows, centres).topk(count, 1, /*largest=*/false);
    spacings.push_back(nearest.slice(1, 1).mean(1));
  }
  return at::cat(spacings).clamp_min(1e-6).sqrt();
}

}  // namespace

Calibration Calibration::of(const TrainedWeights& trained) {
  if (trained.calibration.empty()) return {};
  if (!trained.overruled_key.empty()) {
    spdlog::warn("the snapshot's calibration is left out, as it is for another {}",
                 trained.overruled_key);
    return {};
  }
  Calibration found;
  for (const auto& [name, tensor] : trained.calibration) {
    if (name == "centres") found.centres = tensor;
    if (name == "scales") found.scales = tensor;
    if (name == "temperature") found.temperature = tensor.item<double>();
    if (name == "most_distance") found.most_distance = tensor.item<double>();
  }
  return found;
}

StateDict Calibration::stored() const {
  StateDict state{{"most_distance", at::scalar_tensor(most_distance, at::kDouble)}};
  if (centres.defined()) state.insert(state.end(), {{"centres", centres}, {"scales", scales}});
  if (temperature) state.emplace_back("temperature", at::scalar_tensor(*temperature, at::kDouble));
  return state;
}

void Calibration::summarize(const at::Tensor& training, const at::Tensor& held_out,
                            int64_t classes) {
  constexpr int64_t kUsualCentres = 128;
  const int64_t count = std::min(std::max(kUsualCentres, classes), (training.size(0) + 3) / 4);
  centres = spherical_kmeans(l2_normalize(training), count).to(at::kHalf);
  scales = scales_of(centres);
  const at::Tensor sorted = std::get<0>(distances(held_out).sort(0, /*descending=*/true));
  const auto rank = static_cast<int64_t>(kShareCalledUnknown * static_cast<double>(sorted.numel()));
  // The margin is for rounding, which differs with the batch.
  most_distance = sorted[rank].item<double>() * 1.001;
}

at::Tensor Calibration::distances(const at::Tensor& features) const {
  const auto [distance, nearest] = cosine_distances(features, centres).min(1);
  return distance / scales.index_select(0, nearest);
}

at::Tensor Calibration::is_unknown(const at::Tensor& features) const {
  return distances(features) > most_distance;
}

at::Tensor Calibration::confidence(const at::Tensor& logits) const {
  return (logits.to(at::kDouble) / temperature.value_or(1)).softmax(1).amax(1);
}

double fit_temperature(const at::Tensor& logits, const at::Tensor& labels) {
  constexpr int64_t kMinSamples = 50;
  constexpr double kBound = 10;
  if (labels.numel() < kMinSamples || logits.argmax(1).equal(labels)) return 1;
  const at::Tensor values = logits.to(at::kDouble);
  const at::Tensor own = values.gather(1, labels.unsqueeze(1));
  // The loss is convex in 1 / temperature, so its slope has one root.
  double low = 1 / kBound;
  double high = kBound;
  while (high > low * (1 + 1e-5)) {
    const double middle = std::sqrt(low * high);
    const auto slope = ((values / middle).softmax(1) * (values - own)).sum().item<double>();
    (slope > 0 ? low : high) = middle;
  }
  return std::sqrt(low * high);
}

}  // namespace trainer
