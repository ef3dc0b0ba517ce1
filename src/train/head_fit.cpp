#include "train/head_fit.h"

#include <ATen/CPUGeneratorImpl.h>
#include <torch/csrc/autograd/autograd.h>

#include <fmt/format.h>
#include <numeric>

#include "core/random.h"
#include "device/device.h"
#include "optim/lbfgs.h"

namespace trainer {
namespace {

constexpr int64_t kChunkRows = 4096;
// More values than this are read anew in each pass.
constexpr int64_t kMaxHeldValues = 1 << 27;

// The strengths that are tried, in units of the features' variance times the loss's curvature.
constexpr double kStrongest = 100;
constexpr double kStrengthStep = 0.316227766;
constexpr int kStrengths = 13;

// The loss's mean, and its gradient by the outputs.
ValueAndGradient loss_and_gradient(const Task& task, const at::Tensor& outputs,
                                   const at::Tensor& targets) {
  const at::AutoGradMode records(true);
  const at::Tensor leaf = outputs.detach().requires_grad_();
  const at::Tensor loss = task.loss(leaf, {targets}, {});
  return {loss.item<double>(), torch::autograd::grad({loss}, {leaf})[0]};
}

}  // namespace

std::shared_ptr<const Task> probe_task(const Specs& specs, at::Device device) {
  LossSpec loss = specs.solver.loss;
  loss.criterion.consistent_views = 1;
  loss.criterion.teacher_share = 0;
  return make_task(specs.task, loss, device);
}

HeadFit::HeadFit(Examples examples, const Task& task, int64_t outputs, at::Device device, Tick tick)
    : examples_(std::move(examples)),
      task_(task),
      outputs_(outputs),
      device_(device),
      tick_(std::move(tick)) {
  const NoTf32Guard exact;  // the line search compares losses that differ in their last digits
  std::vector<int64_t> rows = Rng(0, Purpose::kOrder).permutation(std::ssize(examples_.folds));
  rows.resize(std::min(std::ssize(rows), kMaxValidated));
  std::ranges::sort(rows, {}, [&](int64_t row) { return std::pair{examples_.folds[row], row}; });
  const Chunk all{examples_.features(rows).to(device_), examples_.targets(rows).to(device_)};
  mean_ = all.features.mean(0);
  measure_spread(all.features.sub_(mean_));
  measure_curvature(all.targets.slice(0, 0, kChunkRows));
  strength_ = curvature_ * variances_.sum().item<double>();

  std::vector<Chunk> parts;
  for (int64_t fold = 0, begin = 0; fold < kFolds; ++fold) {
    const int64_t count =
        std::ranges::count(rows, fold, [&](int64_t row) { return examples_.folds[row]; });
    if (count == std::ssize(rows)) return;
    parts.push_back({all.features.narrow(0, begin, count), all.targets.narrow(0, begin, count)});
    begin += count;
  }
  cross_validate(parts);
}

HeadFit::Chunk HeadFit::read_chunk(std::span<const int64_t> rows) const {
  return {examples_.features(rows).to(device_).sub_(mean_), examples_.targets(rows).to(device_)};
}

LinearHead HeadFit::zero_head() const {
  return {at::zeros({outputs_, mean_.numel()}, device_), at::zeros({outputs_}, device_)};
}

void HeadFit::measure_spread(const at::Tensor& features) {
  if (const int64_t rows = features.size(0); rows < features.size(1)) {
    // Few rows span few directions, and the penalty keeps the head within those.
    const auto [unused, sizes, directions] =
        at::linalg_svd(features.cpu().to(at::kDouble), /*full_matrices=*/false);
    variances_ = sizes.square() / rows;
    axes_ = directions.t();
  } else {
    std::tie(variances_, axes_) =
        at::linalg_eigh(features.t().mm(features).cpu().to(at::kDouble) / rows);
  }
  variances_.clamp_min_(std::max(1e-9 * variances_.max().item<double>(), 1e-20));
  axes_ = axes_.to(at::kFloat).to(device_);
}

// Curvature is measured over a step of about 1, since an absolute error has none locally.
void HeadFit::measure_curvature(const at::Tensor& targets) {
  const at::Tensor step =
      at::randn({targets.size(0), outputs_}, at::detail::createCPUGenerator(0)).to(device_);
  const at::Tensor change = loss_and_gradient(task_, step, targets).gradient -
                            loss_and_gradient(task_, step * 0, targets).gradient;
  const double found = (change * step).sum().item<double>() / static_cast<double>(outputs_);
  if (found > 0) curvature_ = found;
}

void HeadFit::cross_validate(const std::vector<Chunk>& parts) {
  int64_t rows = 0;
  for (const Chunk& part : parts) rows += part.features.size(0);
  std::vector heads(kFolds, zero_head());
  heads_ = heads;
  // Calibration mends a classifier that is too sure. A penalty that did so would cost accuracy.
  const bool is_calibrated = find_task(task_.spec().name).labels == LabelKind::kClass;
  const std::vector<double> temperatures =
      is_calibrated ? std::vector{1.0, 1.4, 2.0, 2.8} : std::vector{1.0};
  double& least = least_losses_.back();
  double strength = kStrongest * strength_;
  // The penalty goes from strong to weak, so that each fit starts near its solution.
  for (int tried = 0, worse = 0; tried < kStrengths && worse < 2;
       ++tried, strength *= kStrengthStep) {
    const at::Tensor losses = at::zeros({kFolds, std::ssize(temperatures)}, at::kDouble);
    for (int held = 0; held < kFolds; ++held) {
      const Pass others = [&](const auto& use) {
        for (const Chunk& part : parts) {
          if (&part != &parts[held] && part.features.size(0) > 0) use(part);
        }
      };
      const int64_t held_rows = parts[held].features.size(0);
      heads[held] = fit(others, rows - held_rows, strength, heads[held], 1e-4,
                        fmt::format("penalty {} of at most {}, fold {} of {}", tried + 1,
                                    kStrengths, held + 1, kFolds));
      for (int64_t i = 0; i < std::ssize(temperatures) && held_rows > 0; ++i)
        losses[held][i] = summed_loss(parts[held], {heads[held].weight / temperatures[i],
                                                    heads[held].bias / temperatures[i]});
    }
    const auto loss = losses.sum(0).min().item<double>();
    for (int fold = 0; fold < kFolds; ++fold) {
      const auto without = (losses.sum(0) - losses[fold]).min().item<double>();
      if (!(without < least_losses_[fold])) continue;
      least_losses_[fold] = without;
      heads_[fold] = heads[fold];
    }
    worse = loss < least ? 0 : worse + 1;
    if (worse > 0) continue;
    least = loss;
    strength_ = strength;
  }
}

LinearHead HeadFit::fit(const Pass& pass, int64_t rows, double strength, const LinearHead& start,
                        double tolerance, std::string_view step) const {
  const double penalty = strength / static_cast<double>(rows);
  // In these coordinates the curvature is about 1 in every direction. The last column is the bias.
  const at::Tensor scales = (curvature_ * variances_ + penalty).rsqrt().to(at::kFloat).to(device_);
  const at::Tensor basis = (axes_ * scales).t();
  const double bias_scale = 1 / std::sqrt(curvature_);
  const auto head_at = [&](const at::Tensor& point) {
    return LinearHead{point.slice(1, 0, -1).mm(basis), point.select(1, -1) * bias_scale};
  };
  const auto objective = [&](const at::Tensor& point) {
    const LinearHead head = head_at(point);
    double value = penalty / 2 * head.weight.square().sum().item<double>();
    const LinearHead gradient{head.weight * penalty, at::zeros_like(head.bias)};
    pass([&](const Chunk& chunk) {
      tick_(step);
      const double share = static_cast<double>(chunk.features.size(0)) / static_cast<double>(rows);
      const ValueAndGradient slope = loss_and_gradient(task_, head(chunk.features), chunk.targets);
      value += share * slope.value;
      gradient.weight.addmm_(slope.gradient.t(), chunk.features, 1, share);
      gradient.bias.add_(slope.gradient.sum(0), share);
    });
    return ValueAndGradient{
        value,
        at::cat({gradient.weight.mm(basis.t()), gradient.bias.unsqueeze(1) * bias_scale}, 1)};
  };
  return head_at(
      minimize(objective,
               at::cat({start.weight.mm(axes_) / scales, start.bias.unsqueeze(1) / bias_scale}, 1),
               tolerance));
}

double HeadFit::summed_loss(const Chunk& chunk, const LinearHead& head) const {
  return task_.loss(head(chunk.features), {chunk.targets}, {}).item<double>() *
         static_cast<double>(chunk.features.size(0));
}

double HeadFit::penalty() const { return strength_ / static_cast<double>(examples_.folds.size()); }

std::pair<LinearHead, double> HeadFit::on_all_rows() const {
  const NoTf32Guard exact;
  const int64_t rows = std::ssize(examples_.folds);
  // The rows are shuffled, since a weighted loss is a chunk's own weighted mean.
  const std::vector<int64_t> order = Rng(0, Purpose::kOrder).permutation(rows);
  std::vector<Chunk> held;
  const Pass pass = [&](const auto& use) {
    for (int64_t begin = 0, index = 0; begin < rows; begin += kChunkRows, ++index) {
      if (index < std::ssize(held)) {
        use(held[index]);
        continue;
      }
      const auto some = std::span(order).subspan(begin, std::min(kChunkRows, rows - begin));
      const Chunk chunk = read_chunk(some);
      use(chunk);
      const int64_t values_in_a_row = mean_.numel() + chunk.targets[0].numel();
      if ((begin + kChunkRows) * values_in_a_row <= kMaxHeldValues) held.push_back(chunk);
    }
  };
  const LinearHead start = validated() ? heads_[0] : zero_head();
  const LinearHead head = fit(pass, rows, strength_, start, 1e-7, "all samples");
  double loss = 0;
  pass([&](const Chunk& chunk) { loss += summed_loss(chunk, head); });
  return {on_host(head), loss / static_cast<double>(rows)};
}

std::function<at::Tensor(const at::Tensor&, std::span<const int64_t>)> HeadFit::held_out_heads()
    const {
  std::vector<LinearHead> heads;
  heads.reserve(heads_.size());
  for (const LinearHead& head : heads_) heads.push_back(on_host(head));
  return
      [heads, folds = examples_.folds](const at::Tensor& features, std::span<const int64_t> rows) {
        at::Tensor outputs = at::empty({std::ssize(rows), heads.at(0).bias.numel()});
        for (int fold = 0; fold < kFolds; ++fold) {
          std::vector<int64_t> places;
          for (int64_t i = 0; i < std::ssize(rows); ++i) {
            if (folds[rows[i]] == fold) places.push_back(i);
          }
          const at::Tensor own = at::tensor(places);
          outputs.index_copy_(0, own, heads[fold](features.index_select(0, own)));
        }
        return outputs;
      };
}

LinearHead HeadFit::on_host(const LinearHead& head) const {
  return {head.weight.cpu(), (head.bias - head.weight.mv(mean_)).cpu()};
}

}  // namespace trainer
