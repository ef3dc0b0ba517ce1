#include "infer/calibration.h"

#include <numeric>

#include "infer/kmeans.h"
#include "optim/lbfgs.h"
#include "task/intervals.h"

namespace trainer {
namespace {

constexpr double kShareKept = 0.96;
constexpr int64_t kMaxMeasured = 2048;

int64_t rows_at_once(int64_t width) { return (int64_t{1} << 20) / width + 1; }

// For some rows, which centres they may not be matched with: [end - begin, centres].
using Barred = std::function<at::Tensor(int64_t begin, int64_t end)>;

// The cosine distance from each row to its nearest centre.
at::Tensor nearest_distances(const at::Tensor& features, const at::Tensor& centres,
                             const at::Tensor& scales, const Barred& barred = {}) {
  const at::Tensor directions = l2_normalize(centres.to(at::kFloat)).t();
  std::vector<at::Tensor> parts;
  for (int64_t begin = 0, rows = rows_at_once(centres.size(0)); begin < features.size(0);
       begin += rows) {
    const at::Tensor distances =
        1 - l2_normalize(features.slice(0, begin, begin + rows).to(at::kFloat)).mm(directions);
    if (barred) distances.masked_fill_(barred(begin, begin + rows), INFINITY);
    const auto [distance, nearest] = distances.min(1);
    parts.push_back(scales.defined() ? distance / scales.index_select(0, nearest) : distance);
  }
  return at::cat(parts);
}

// The distance that a further sample stays within with a chance of kShareKept, or else the largest.
double conformal_bound(const at::Tensor& distances) {
  const int64_t count = distances.numel();
  const auto rank = static_cast<int64_t>(std::ceil(kShareKept * static_cast<double>(count + 1)));
  // The margin is for rounding, which differs with the batch.
  return std::get<0>(distances.kthvalue(std::min(rank, count))).item<double>() * 1.001 + 1e-6;
}

}  // namespace

Calibration Calibration::from(const StateDict& stored) {
  Calibration found;
  for (const auto& [name, tensor] : stored) {
    if (name == "centres") found.centres = tensor;
    if (name == "scales") found.scales = tensor;
    if (name == "offsets") found.offsets = tensor.to(at::kDouble).contiguous();
    if (name == "temperature") found.temperature = tensor.item<double>();
    if (name == "most_distance") found.most_distance = tensor.item<double>();
    if (name == "last_blocks") found.last_blocks = tensor.item<int>();
    if (name == "made_from") found.made_from = tensor.item<int64_t>();
    if (name == "operating_point")
      found.operating_point = {tensor[0].item<int64_t>(), tensor[1].item<double>(),
                               tensor[2].item<double>()};
  }
  return found;
}

StateDict Calibration::stored() const {
  StateDict state{{"made_from", at::scalar_tensor(made_from, at::kLong)},
                  {"most_distance", at::scalar_tensor(most_distance, at::kDouble)}};
  if (centres.defined()) state.emplace_back("centres", centres);
  if (last_blocks > 0) state.emplace_back("last_blocks", at::scalar_tensor(last_blocks, at::kLong));
  if (temperature)
    state.insert(state.end(), {{"temperature", at::scalar_tensor(*temperature, at::kDouble)},
                               {"offsets", offsets}});
  if (operating_point) {
    const auto [normal_class, max_miss_rate, threshold] = *operating_point;
    state.emplace_back(
        "operating_point",
        at::tensor({static_cast<double>(normal_class), max_miss_rate, threshold}, at::kDouble));
  }
  return state;
}

// The most probable values under normal priors, which hold them steady where the samples are few.
void Calibration::fit_confidence(const LabelledOutputs& held_out,
                                 std::span<const double> class_weights) {
  constexpr double kSpreadOfLogTemperature = 0.35;
  const int64_t count = held_out.labels.numel();
  const int64_t classes = held_out.logits.size(1);
  const at::Tensor unweighting =
      class_weights.empty() ? at::zeros({classes}, at::kDouble)
                            : -at::tensor(at::ArrayRef(class_weights.data(), class_weights.size()))
                                   .log()
                                   .nan_to_num(0, 0, 0);
  std::vector<int64_t> samples(count);
  std::iota(samples.begin(), samples.end(), 0);
  const double worth = independent_count(samples, held_out.groups) / static_cast<double>(count);

  // A point is the log of 1 / temperature and then the offsets, each in deviations of its prior.
  const auto sharpness_at = [&](const at::Tensor& point) {
    return std::exp(std::clamp(kSpreadOfLogTemperature * point[0].item<double>(), -50.0, 50.0));
  };
  const auto objective = [&](const at::Tensor& point) {
    ValueAndGradient total{point.square().sum().item<double>() / 2, point.clone()};
    for (int64_t begin = 0, rows = rows_at_once(classes); begin < count; begin += rows) {
      const at::Tensor sharpened =
          held_out.logits.slice(0, begin, begin + rows).to(at::kDouble) * sharpness_at(point);
      const at::Tensor labels = held_out.labels.slice(0, begin, begin + rows).unsqueeze(1);
      const at::Tensor logs = (sharpened + unweighting + point.slice(0, 1)).log_softmax(1);
      total.value -= worth * logs.gather(1, labels).sum().item<double>();
      const at::Tensor slopes =
          logs.exp_().scatter_add_(1, labels, at::full(labels.sizes(), -1, at::kDouble));
      total.gradient[0].add_(slopes.flatten().dot(sharpened.flatten()),
                             worth * kSpreadOfLogTemperature);
      total.gradient.slice(0, 1).add_(slopes.sum(0), worth);
    }
    return total;
  };
  const at::Tensor best = minimize(objective, at::zeros({1 + classes}, at::kDouble), 1e-9);
  temperature = 1 / sharpness_at(best);
  offsets = unweighting + best.slice(0, 1);
}

at::Tensor Calibration::confidence(const at::Tensor& logits) const {
  std::vector<at::Tensor> parts;
  for (const at::Tensor& rows : logits.split(rows_at_once(logits.size(1)))) {
    const at::Tensor scaled = rows.to(at::kDouble) / temperature.value_or(1);
    parts.push_back((offsets.defined() ? scaled + offsets : scaled)
                        .softmax(1)
                        .gather(1, rows.argmax(1, /*keepdim=*/true)));
  }
  return at::cat(parts).flatten();
}

std::vector<Outcome> Calibration::outcomes(const LabelledOutputs& outputs) const {
  const at::Tensor sureness = confidence(outputs.logits);
  const at::Tensor right = outputs.logits.argmax(1).eq(outputs.labels);
  std::vector<Outcome> all(right.numel());
  for (size_t i = 0; i < all.size(); ++i)
    all[i] = {sureness.const_data_ptr<double>()[i], right.const_data_ptr<bool>()[i]};
  return all;
}

void Calibration::fit_unknown(const at::Tensor& training, std::span<const int32_t> groups,
                              const at::Tensor& held_out, bool is_frozen) {
  constexpr int64_t kEnoughAlone = 50;
  centres = l2_normalize(training).to(at::kHalf);
  const at::Tensor of_held_out = nearest_distances(held_out, centres, {});
  // A training sample stands for a fresh one, once its own group is set aside.
  const at::Tensor own = groups.empty() ? at::arange(training.size(0), at::kInt)
                                        : at::tensor(at::ArrayRef(groups.data(), groups.size()));
  const int64_t step = training.size(0) / kMaxMeasured + 1;
  const at::Tensor of_training = nearest_distances(
      training.slice(0, 0, training.size(0), step), centres, {}, [&](int64_t begin, int64_t end) {
        return own.slice(0, begin * step, end * step, step).unsqueeze(1).eq(own);
      });
  most_distance =
      conformal_bound(at::cat({of_held_out, of_training.masked_select(of_training.isfinite())}));
  // The validation pictures may be further out: if they are of another source, or if the backbone
  // has drawn the training pictures together.
  if (!is_frozen || of_held_out.numel() >= kEnoughAlone)
    most_distance = std::max(most_distance, conformal_bound(of_held_out));
}

at::Tensor Calibration::is_unknown(const at::Tensor& features) const {
  return nearest_distances(features, centres, scales) > most_distance;
}

}  // namespace trainer
