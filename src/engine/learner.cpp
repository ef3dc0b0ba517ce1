#include "trainer/engine/learner.h"

#include <spdlog/spdlog.h>

#include "device/pacer.h"
#include "dist/gradient_sum.h"
#include "ops/gradient_slot.h"
#include "trainer/core/text.h"
#include "trainer/device/device.h"
#include "trainer/engine/model_setup.h"
#include "trainer/engine/options.h"

namespace trainer {
namespace {

// An estimate. Up to here, launching takes longer than sending the gradients after the last pass.
constexpr int64_t kMostParametersWithoutOverlap = 50'000'000;

std::optional<at::ScalarType> wire_dtype(const Config::Solver& solver) {
  if (solver.fp16_allreduce) return at::kHalf;
  if (solver.bf16_allreduce) return at::kBFloat16;
  return std::nullopt;
}

std::vector<at::Tensor> tensors_of(const StateDict& state) {
  std::vector<at::Tensor> tensors;
  for (const auto& [name, tensor] : state) tensors.push_back(tensor);
  return tensors;
}

size_t count_matching(const StateDict& state, const std::vector<std::string>& patterns) {
  return std::ranges::count_if(
      state, [&](const auto& entry) { return matches_any(entry.first, patterns); });
}

}  // namespace

Learner::Learner(const Config& config, const Runtime& runtime, const ClassNames& classes)
    : runtime_(runtime),
      seed_(static_cast<int64_t>(config.seed)),
      accumulation_(config.solver.grad_accum_steps),
      ema_decay_(config.model.model_ema_decay),
      clip_{config.solver.clip_grad, config.solver.clip_mode},
      model_(build_model(config, runtime)),
      weights_(FlatWeights::adopt(model_->state_dict(), model_->frozen())),
      trainable_(model_->trainable()),
      parameters_(tensors_of(trainable_)),
      head_parameters_(count_matching(trainable_, model_->heads())),
      criterion_(criterion_options(config), runtime.device),
      optimizer_(trainable_, optimizer_options(config, *model_)),
      scaler_(runtime.amp_dtype == at::kHalf, runtime.device),
      pacer_(std::make_shared<Pacer>(runtime.device)),
      parallel_(std::in_place, runtime.group, parameters_, wire_dtype(config.solver)) {
  // Processors may round random draws differently.
  for (const at::Tensor& drawn : {weights_.parameters(), weights_.frozen()}) {
    if (drawn.numel() > 0) runtime.group.broadcast(drawn);
  }
  // With several ranks, the gradients' home is DataParallel's buckets.
  if (runtime.device.is_cpu() && runtime.group.size() == 1)
    gradient_slots_ = std::make_shared<GradientSlots>(parameters_);
  if (config.model.model_ema) {
    ema_ = weights_.clone(config.model.model_ema_force_cpu ? at::kCPU : runtime.device);
    optimizer_carries_ema_ = optimizer_.carry_averages(ema_->state_dict(), ema_decay_);
  }
  if (config.solver.use_swa) swa_ = weights_.clone(at::kCPU);
  if (config.has_teacher()) teacher_.emplace(config, classes, runtime);
  if (config.cuda_graph && !runtime.device.is_cpu())
    record_updates(config, graph_recorder(runtime.device));
}

void Learner::record_updates(const Config& config, Recorder recorder) {
  const int ranks = runtime_.group.size();
  std::optional<std::string> obstacle = recording_obstacle(config, ranks);
  if (ranks > 1 && weights_.parameters().numel() > kMostParametersWithoutOverlap)
    obstacle = "a model so large that its gradients should travel during the backward pass";
  if (obstacle) {
    spdlog::info("Updates run without a CUDA graph, because of {}", *obstacle);
    return;
  }
  parallel_.reset();
  gradient_sum_ = std::make_shared<GradientSum>(runtime_.group, parameters_, accumulation_ > 1,
                                                wire_dtype(config.solver));
  graph_.emplace(std::move(recorder), [this](const Batch& batch) {
    drop_gradients();  // of a recording that broke off
    return add_gradients(batch, /*last=*/true);
  });
}

// What the host does here depends on shapes alone, so that a GPU can replay it. Returns the batch's
// share of the loss.
at::Tensor Learner::add_gradients(const Batch& batch, bool last) {
  const at::Tensor loss = loss_of(batch) / accumulation_;
  if (parallel_) {
    parallel_->backward(scaler_.scale(loss), /*average=*/last);
  } else {
    scaler_.scale(loss).backward();
  }
  for (const auto& [name, parameter] : trainable_) {
    if (last && !parameter.grad().defined())
      throw InputError("the model does not use {}; add it to finetune.freeze", name);
  }
  if (gradient_sum_) gradient_sum_->add();
  return loss.detach();
}

at::Tensor Learner::update(const std::function<HostBatch()>& next_batch, Rates rates) {
  if (!model_->is_training()) model_->train();
  pacer_->begin_update();
  optimizer_.set_rates(rates);
  const at::Tensor statistics_before = weights_.statistics().clone();
  const at::Tensor counters_before = weights_.counters().clone();

  if (gradient_sum_) gradient_sum_->begin();
  at::Tensor mean_loss;
  for (int step = 1; step <= accumulation_; ++step) {
    const Batch batch = upload(next_batch());
    const at::Tensor loss =
        graph_ ? graph_->run(batch) : add_gradients(batch, step == accumulation_);
    mean_loss = step == 1 ? loss : mean_loss + loss;
  }
  if (gradient_sum_) gradient_sum_->finish();
  if (replays() && !std::exchange(has_replayed_, true))
    spdlog::info("Updates now run as a CUDA graph");

  // All ranks hold the same averaged gradients, so they agree on skipping without a word.
  const auto [norm, skip] = optimizer_.update(scaler_, clip_, head_parameters_);
  scaler_.update(skip);
  drop_gradients();

  // A variance can overflow even in a step whose gradients are finite.
  const at::Tensor finite = skip.logical_not();
  const at::Tensor& statistics = weights_.statistics();
  statistics.copy_(at::where(statistics.isfinite() & finite, statistics, statistics_before));
  weights_.counters().copy_(at::where(finite, weights_.counters(), counters_before));
  if (ema_ && optimizer_carries_ema_) {
    ema_->average_buffers_towards(weights_, ema_decay_, skip);
  } else if (ema_) {
    ema_->average_towards(weights_, ema_decay_, skip);
  }
  pacer_->end_update();
  return at::stack({mean_loss, norm, skip});
}

void Learner::finish_epoch() {
  optimizer_.finish_epoch();
  if (graph_) graph_->release();
}

void Learner::drop_gradients() {
  for (at::Tensor& parameter : parameters_) parameter.mutable_grad().reset();
}

at::Tensor Learner::loss_of(const Batch& batch) {
  const Autocast autocast(runtime_.device, runtime_.amp_dtype);
  const at::Tensor taught = teacher_ ? teacher_->logits(batch.images) : at::Tensor();
  return criterion_(model_->forward(batch.images), batch.targets, taught);
}

// Also seeds the dropout of the pass over it.
Batch Learner::upload(const HostBatch& batch) const {
  const BatchPlan& plan = batch.plan;
  seed_device(runtime_.device, Rng(seed_, Purpose::kDropout, {plan.epoch, plan.position}).bits());
  return runtime_.upload(batch, runtime_.input_dtype);
}

void Learner::add_to_swa() {
  if (!swa_) return;
  const auto earlier = swa_count_.item<double>();
  if (earlier == 0) swa_->copy_from(weights_);
  swa_->average_towards(weights_, earlier / (earlier + 1), at::zeros({}));
  swa_count_.add_(1);
}

int64_t Learner::take_swa_weights() {
  const auto count = swa_count_.item<int64_t>();
  if (swa_ && count > 0) weights_.copy_from(*swa_);
  return count;
}

void Learner::observe(const HostBatch& batch, int64_t seen) {
  model_->train();
  model_->override_batch_norms({.momentum = 1 / static_cast<double>(seen + 1)});
  const at::Tensor images = upload(batch).images;
  const at::NoGradGuard no_grad;
  const Autocast autocast(runtime_.device, runtime_.amp_dtype);
  model_->forward(images);
}

StateDict Learner::swa_state() const {
  if (!swa_) return {};
  StateDict state = swa_->state_dict();
  state.emplace_back("n_averaged", swa_count_);
  return state;
}

std::vector<std::pair<const char*, at::Tensor>> Learner::statistics() const {
  if (!ema_) return {{"model", weights_.statistics()}};
  return {{"model", weights_.statistics()}, {"ema", ema_->statistics()}};
}

void Learner::average_statistics() {
  for (const auto& [name, values] : statistics()) {
    runtime_.group.sum(values);
    values.div_(runtime_.group.size());
  }
}

void Learner::broadcast_statistics() {
  for (const auto& [name, values] : statistics()) runtime_.group.broadcast(values);
}

void Learner::with_ema_weights(const std::function<void()>& use) {
  if (!ema_) return;
  const FlatWeights own = weights_.clone(ema_->parameters().device());
  weights_.copy_from(*ema_);
  use();
  weights_.copy_from(own);
}

Snapshot Learner::capture(const RunState& state) const {
  if (!weights_.parameters().isfinite().all().item<bool>()) {
    throw Error(
        "the weights are no longer finite; lower solver.lr or set solver.clip_grad. The "
        "snapshots saved earlier are finite, and are kept");
  }
  Snapshot snapshot;
  if (runtime_.group.size() > 1) {
    for (const auto& [name, values] : statistics())
      snapshot.rank_statistics.emplace_back(name, runtime_.group.gather(values).cpu());
  }
  if (!runtime_.group.is_main()) return {};
  snapshot.state = state;
  snapshot.weights = copy_to_host(weights_.state_dict());
  if (ema_) snapshot.ema = copy_to_host(ema_->state_dict());
  snapshot.optimizer = copy_to_host(optimizer_.state());
  if (swa_count_.item<int64_t>() > 0) snapshot.swa = copy_to_host(swa_state());
  snapshot.scaler = copy_to_host(scaler_.state());
  return snapshot;
}

void Learner::restore(const Snapshot& snapshot, std::string_view origin) {
  if (snapshot.weights.empty()) return;
  copy_state(snapshot.weights, weights_.state_dict(), origin);
  if (ema_)
    copy_state(snapshot.ema.empty() ? snapshot.weights : snapshot.ema, ema_->state_dict(), origin);
  if (!snapshot.optimizer.empty()) copy_state(snapshot.optimizer, optimizer_.state(), origin);
  if (swa_ && !snapshot.swa.empty()) copy_state(snapshot.swa, swa_state(), origin);
  if (!snapshot.scaler.empty() && !scaler_.state().empty())
    copy_state(snapshot.scaler, scaler_.state(), origin);

  // On another number of ranks, all go on from rank 0's statistics, which the weights include.
  for (const auto& [saved_name, rows] : snapshot.rank_statistics) {
    for (const auto& [name, values] : statistics()) {
      if (saved_name == name &&
          rows.sizes() == at::IntArrayRef{runtime_.group.size(), values.numel()}) {
        values.copy_(rows[runtime_.group.rank()]);
      }
    }
  }
}

}  // namespace trainer
