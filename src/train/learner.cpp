#include "train/learner.h"

#include <c10/util/ScopeExit.h>
#include <spdlog/spdlog.h>

#include "core/text.h"
#include "device/device.h"
#include "device/memory.h"
#include "loader/collate.h"
#include "models/probe_blend.h"
#include "train/step_meter.h"

namespace trainer {
namespace {

// An estimate. Up to here, launching takes longer than sending the gradients after the last pass.
constexpr int64_t kMaxParametersWithoutOverlap = 50'000'000;

std::vector<at::Tensor> tensors_of(const StateDict& state) {
  std::vector<at::Tensor> tensors;
  for (const auto& [name, tensor] : state) tensors.push_back(tensor);
  return tensors;
}

StateDict joined(StateDict first, const StateDict& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

size_t count_matching(const StateDict& state, const std::vector<std::string>& patterns) {
  return std::ranges::count_if(
      state, [&](const auto& entry) { return matches_any(entry.first, patterns); });
}

// A copy of what a forward pass changes: BatchNorm's statistics and counters.
class RunningState {
 public:
  explicit RunningState(const FlatWeights& weights)
      : weights_(weights),
        statistics_(weights.statistics().clone()),
        counters_(weights.counters().clone()) {}

  void restore() const {
    weights_.statistics().copy_(statistics_);
    weights_.counters().copy_(counters_);
  }

  // Decides on the device. A variance can overflow even in an update whose gradients are finite.
  void restore_unless_finite(const at::Tensor& skipped) const {
    const at::Tensor finite = skipped.logical_not();
    const at::Tensor& statistics = weights_.statistics();
    statistics.copy_(at::where(statistics.isfinite() & finite, statistics, statistics_));
    weights_.counters().copy_(at::where(finite, weights_.counters(), counters_));
  }

 private:
  const FlatWeights& weights_;
  at::Tensor statistics_;
  at::Tensor counters_;
};

}  // namespace

Learner::Learner(const ModelSpec& model, const TaskSpec& task, const SolverSpec& solver,
                 const Runtime& runtime)
    : runtime_(runtime),
      spec_(model),
      solver_(solver),
      accumulation_(solver.accumulation),
      model_(build_model(model, runtime.placement())),
      weights_(FlatWeights::adopt(model_->state_dict(), model_->frozen())),
      objective_(make_objective(solver, model, *model_, runtime)),
      // The head stays last, where adaptive clipping spares it.
      trainable_(joined(objective_->parameters(), model_->trainable())),
      parameters_(tensors_of(trainable_)),
      head_parameters_(count_matching(trainable_, model_->heads())),
      task_(make_task(task, solver.loss, runtime.device)),

      optimizer_(trainable_, solver.optimizer_for(*model_)),
      scaler_(runtime.amp_dtype == at::kHalf, runtime.device),
      pacer_(runtime.device),
      parallel_(std::in_place, runtime.group, parameters_, solver.allreduce_dtype) {
  // Processors may round random draws differently.
  for (const at::Tensor& drawn : {weights_.parameters(), weights_.frozen()}) {
    if (drawn.numel() > 0) runtime.group.broadcast(drawn);
  }
  for (const auto& [name, drawn] : objective_->parameters())
    runtime.group.broadcast(drawn.detach());
  // With several ranks, the gradients' home is DataParallel's buckets.
  if (runtime.device.is_cpu() && runtime.group.size() == 1) gradient_slots_.emplace(parameters_);
  if (solver.ema_decay) {
    ema_ = weights_.clone(solver.ema_on_host ? at::kCPU : runtime.device);
    optimizer_fuses_ema_ = optimizer_.fuse_ema(ema_->state_dict(), *solver.ema_decay);
  }
  if (solver.keeps_swa) swa_ = weights_.clone(at::kCPU);

  if (solver.cuda_graph && runtime.chosen().cuda_graph && !runtime.device.is_cpu())
    record_updates(graph_recorder(runtime.device));
}

void Learner::record_updates(Recorder recorder) {
  const int ranks = runtime_.group.size();
  std::optional<std::string> obstacle = solver_.recording_obstacle(ranks);
  if (ranks > 1 && weights_.parameters().numel() > kMaxParametersWithoutOverlap)
    obstacle = "a model so large that its gradients should travel during the backward pass";
  if (obstacle) {
    spdlog::info("Updates run without a CUDA graph, because of {}", *obstacle);
    return;
  }
  parallel_.reset();
  gradient_sum_.emplace(runtime_.group, parameters_, solver_.allreduce_dtype);
  graph_.emplace("updates", std::move(recorder), [this](const Batch& batch) {
    drop_gradients();  // of a recording that broke off
    return add_gradients(batch, /*last=*/true);
  });
}

// What the host does here depends on shapes alone, so that a GPU can replay it. Returns the batch's
// share of the loss, and then of the training scores.
at::Tensor Learner::add_gradients(const Batch& batch, bool last) {
  const auto [whole_loss, outputs] = forward(batch);
  const at::Tensor loss = whole_loss / accumulation_;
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
  const at::Tensor scores = task_->training_scores(outputs.detach(), batch.targets);
  return at::cat({whole_loss.detach().view(1), scores}) / accumulation_;
}

at::Tensor Learner::accumulate(const std::function<HostBatch()>& next_batch) {
  if (gradient_sum_) gradient_sum_->begin(/*accumulates=*/accumulation_ > 1);
  at::Tensor means;
  for (int step = 1; step <= accumulation_; ++step) {
    const Batch batch = upload(next_batch());
    const at::Tensor share =
        graph_ ? graph_->run(batch) : add_gradients(batch, step == accumulation_);
    means = step == 1 ? share : means + share;
  }
  return means;
}

at::Tensor Learner::update(const std::function<HostBatch()>& next_batch, Rates rates) {
  if (!model_->is_training()) model_->train();
  pacer_.begin_update();
  optimizer_.set_rates(rates);
  const RunningState before(weights_);
  at::Tensor means;
  try {
    means = accumulate(next_batch);
  } catch (const std::exception& error) {
    before.restore();
    explain_if_too_large(error);
  }
  if (gradient_sum_) gradient_sum_->finish();
  if (replays() && !std::exchange(has_replayed_, true))
    spdlog::info("Updates now run as a CUDA graph");

  // All ranks hold the same averaged gradients, so they agree on skipping without a word.
  const auto [norm, skip] = optimizer_.update(scaler_, solver_.clip, head_parameters_);
  scaler_.update(skip);
  drop_gradients();

  before.restore_unless_finite(skip);
  const double decay = solver_.ema_decay.value_or(0);
  if (ema_ && optimizer_fuses_ema_) {
    ema_->average_buffers_towards(weights_, decay, skip);
  } else if (ema_) {
    ema_->average_towards(weights_, decay, skip);
  }
  pacer_.end_update();
  return at::cat({means.slice(0, 0, 1), norm.view(1), skip.view(1), scaler_.factor().view(1),
                  means.slice(0, 1)});
}

void Learner::dry_run(const HostBatch& batch) {
  model_->train();
  const RunningState before(weights_);
  if (solver_.syncs_batch_norm) model_->override_batch_norms({.group = Group()});
  const auto undo = c10::make_scope_exit([&] {
    if (solver_.syncs_batch_norm) model_->override_batch_norms({.group = runtime_.group});
    before.restore();
    drop_gradients();
  });
  try {
    // A second pass starts with the first one's gradients in memory.
    for (int step = 0; step < std::min(accumulation_, 2); ++step)
      scaler_.scale(forward(upload(batch)).loss).backward();
  } catch (const std::exception& error) {
    explain_if_too_large(error);
  }
}

// Rethrows the current exception, as BatchTooLarge if it is for lack of memory.
void Learner::explain_if_too_large(const std::exception& error) {
  if (!is_out_of_memory(error)) throw;
  drop_gradients();
  throw BatchTooLarge(first_line(error.what()),
                      !runtime_.device.is_cpu() && is_out_of_gpu_memory(error));
}

void Learner::set_accumulation(int batches) {
  accumulation_ = batches;
  if (graph_) graph_->release();
}

void Learner::finish_epoch() {
  optimizer_.finish_epoch();
  if (graph_) graph_->release();
}

void Learner::drop_gradients() {
  for (at::Tensor& parameter : parameters_) parameter.mutable_grad().reset();
}

LossAndLogits Learner::forward(const Batch& batch) {
  const Autocast autocast(runtime_.device, runtime_.amp_dtype);
  return objective_->compute(*model_, *task_, batch);
}

// Uploading a batch also seeds the dropout of the pass over it.
Batch Learner::upload(const HostBatch& batch) const {
  const BatchPlan& plan = batch.plan;
  seed_device(runtime_.device,
              Rng(solver_.seed, Purpose::kDropout, {plan.epoch, plan.position}).bits());
  Batch uploaded = runtime_.upload(batch, runtime_.input_dtype);
  if (!teacher_outputs_.defined()) return uploaded;
  const int view = KeyedViews{static_cast<int>(teacher_outputs_.size(0))}.of_epoch(plan.epoch);
  const at::Tensor rows =
      teacher_outputs_[view].index_select(0, at::tensor(plan.indices).repeat(batch.views));
  uploaded.targets.teacher_outputs =
      staging_tensor(rows.sizes(), rows.scalar_type(), runtime_.device)
          .copy_(rows)
          .to(runtime_.device, /*non_blocking=*/true);
  return uploaded;
}

void Learner::keep_probe() {
  model_->blend =
      ProbeBlend::of(*model_, ProbeBlend::set_aside(*model_), spec_, runtime_.placement());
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

void Learner::update_statistics(const HostBatch& batch, int64_t seen) {
  model_->train();
  model_->override_batch_norms({.momentum = 1 / static_cast<double>(seen + 1)});
  const at::Tensor images = objective_->model_input(upload(batch).images);
  const at::NoGradGuard no_grad;
  const Autocast autocast(runtime_.device, runtime_.amp_dtype);
  model_->forward(images);
}

StateDict Learner::optimizer_state() const {
  return joined(optimizer_.state(), objective_->parameters());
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
    throw_diverged("the weights are no longer finite");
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
  if (model_->blend) {
    const StateDict probe = model_->blend->stored();
    snapshot.weights.insert(snapshot.weights.end(), probe.begin(), probe.end());
    if (ema_) snapshot.ema.insert(snapshot.ema.end(), probe.begin(), probe.end());
  }
  snapshot.optimizer = copy_to_host(optimizer_state());
  if (swa_count_.item<int64_t>() > 0) snapshot.swa = copy_to_host(swa_state());
  snapshot.scaler = copy_to_host(scaler_.state());
  return snapshot;
}

void Learner::restore(const Snapshot& snapshot, std::string_view origin) {
  if (snapshot.weights.empty()) return;
  // The outputs stay in the scale that they were learnt in, even if the data has changed.
  if (const Json& task = snapshot.state.task; !task.is_null())
    task_ = make_task(TaskSpec::from(task, task_->spec().classes), solver_.loss, runtime_.device);
  if (graph_) graph_->release();
  StateDict weights = snapshot.weights;
  StateDict averaged = snapshot.ema.empty() ? weights : snapshot.ema;
  const StateDict probe = ProbeBlend::take_from(weights);
  ProbeBlend::take_from(averaged);
  copy_state(weights, weights_.state_dict(), origin);
  if (ema_) copy_state(averaged, ema_->state_dict(), origin);
  model_->blend = ProbeBlend::of(*model_, probe, spec_, runtime_.placement());
  if (!snapshot.optimizer.empty()) copy_state(snapshot.optimizer, optimizer_state(), origin);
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
