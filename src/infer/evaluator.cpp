#include "infer/evaluator.h"

#include <numeric>

#include "dataset/split/splitting.h"
#include "infer/forward_pass.h"
#include "infer/result_queue.h"
#include "loader/collate.h"
#include "report/progress.h"
#include "runtime/loaders.h"
#include "task/guesses.h"

namespace trainer {
namespace {

// How many outputs are kept for the scores that need all of them.
constexpr int64_t kMaxOutputsEachEpoch = 1 << 24;
constexpr int64_t kMaxOutputs = 1 << 28;

// The digests of a split. Each rank fills in its own samples, so a sum brings them together.
class DigestTable {
 public:
  explicit DigestTable(int64_t samples) : readable_(at::zeros({samples}, at::kInt)) {}

  void add(const std::vector<int64_t>& indices, const at::Tensor& digests) {
    const at::Tensor samples = at::tensor(indices);
    if (!table_.defined()) table_ = at::zeros({digests.size(1), readable_.numel()});
    table_.index_copy_(1, samples, digests.t());
    readable_.index_fill_(0, samples, 1);
  }

  Scored finish(const Group& group) {
    const at::Tensor rows = at::scalar_tensor(table_.defined() ? table_.size(0) : 0, at::kLong);
    group.max(rows);  // a rank may have had no sample
    if (!table_.defined()) table_ = at::zeros({rows.item<int64_t>(), readable_.numel()});
    if (table_.numel() > 0) group.sum(table_);
    group.sum(readable_);
    const at::Tensor samples = readable_.nonzero();
    const auto* first = samples.const_data_ptr<int64_t>();
    return {table_, {}, {first, first + samples.numel()}};
  }

 private:
  at::Tensor table_;
  at::Tensor readable_;
};

at::Tensor all_targets(const Dataset& dataset) {
  std::vector<int64_t> labels(dataset.size());
  for (int64_t i = 0; i < dataset.size(); ++i) labels[i] = dataset.label(i);
  return targets_of(dataset, labels, at::kCPU).view({dataset.size(), -1}).t().contiguous();
}

// Leaves out the samples that have a relative in training, unless all have.
void set_leaked_aside(const SampleList& list, Scored& scored) {
  const auto is_leaked = [&](int64_t sample) { return list.leaked[sample] != 0; };
  if (list.leaked.empty() || std::ranges::all_of(scored.samples, is_leaked)) return;
  std::ranges::copy_if(scored.samples, std::back_inserter(scored.leaked), is_leaked);
  std::erase_if(scored.samples, is_leaked);
}

void add_scores_with_leaked(const Task& task, Scored scored, Scores& scores) {
  if (scored.leaked.empty()) return;
  scores.leaked = std::ssize(scored.leaked);
  scored.samples.insert(scored.samples.end(), scored.leaked.begin(), scored.leaked.end());
  for (const auto& [name, value] : judge(task, scored).scores.all())
    scores.with_leaked[name] = value;
}

void add_calibrated_scores(const Calibration& calibration, const Scored& scored, Scores& scores) {
  if (!calibration.temperature || logits_in(scored).size(1) == 0) return;
  LabelledOutputs outputs{logits_in(scored), scored.targets[0], scored.groups};
  if (std::ssize(scored.samples) < outputs.labels.numel()) {
    const at::Tensor rows = at::tensor(scored.samples);
    outputs = {outputs.logits.index_select(0, rows), outputs.labels.index_select(0, rows)};
    for (size_t i = 0; i < scored.samples.size() && !scored.groups.empty(); ++i)
      outputs.groups.push_back(scored.groups[scored.samples[i]]);
  }
  scores.set("calibrated_ece", calibration_error(calibration.outcomes(outputs)));
  if (calibration.operating_point) add_error_rates(*calibration.operating_point, outputs, scores);
}

// Ranks on different processors might round differently, and then disagree on the best epoch.
Evaluation from_rank_0(const Group& group, const Evaluation& evaluation) {
  if (group.size() == 1) return evaluation;
  std::string bytes;
  Json::to_cbor(evaluation, bytes);  // which, unlike text, keeps NaN
  return Json::from_cbor(group.broadcast(std::move(bytes)));
}

// What scoring needs of some samples' outputs and targets.
using Digest = std::function<at::Tensor(const at::Tensor& outputs, const at::Tensor& targets)>;

// The collect functions return false if they are told to stop.
bool collect_computed(const Evaluator& evaluator, Classifier& model, const Task& task,
                      Loader& loader, const Digest& digest, DigestTable& table) {
  const Runtime& runtime = evaluator.runtime;
  const Group& group = runtime.group;
  const Dataset& dataset = loader.dataset();
  ProgressBar bar("evaluating", dataset.size(), group.is_main());
  ForwardPass forward(model, runtime);
  ResultQueue results(runtime.device, [&](const HostBatch& batch, const at::Tensor& digests) {
    table.add(batch.plan.indices, digests);
  });
  Loader::Stream stream = loader.stream(evaluation_plans(
      dataset.size(), {evaluation_batch(runtime, dataset), group.rank(), group.size()}));
  for (;;) {
    if (const std::exception_ptr fault = evaluator.note_fault ? stream.fault_within(1) : nullptr) {
      evaluator.note_fault(fault);
      if (evaluator.should_stop()) return false;
    }
    const std::optional<HostBatch> loaded = stream.next();
    if (!loaded) break;
    if (evaluator.should_stop()) return false;
    if (bar.due()) bar.draw(loaded->plan.position, "samples");
    if (loaded->size() == 0) {
      if (evaluator.note_views) evaluator.note_views({}, {});
      continue;
    }
    const Batch batch = runtime.upload(*loaded, runtime.input_dtype);
    const ViewOutputs outputs = forward(batch);
    if (evaluator.note_views) evaluator.note_views(loaded->plan.indices, outputs.logits);
    results.push(*loaded, digest(outputs.merged_logits(task),
                                 batch.targets.labels.narrow(0, 0, loaded->size())));
  }
  results.flush();
  return true;
}

bool collect_known(const Evaluator& evaluator, Loader& loader, const Digest& digest,
                   DigestTable& table) {
  constexpr int64_t kRowsAtOnce = 1024;
  const std::optional<KnownOutputs> known = evaluator.cached_outputs(loader);
  if (!known) return false;
  const Plans plans = evaluation_plans(std::ssize(known->samples), {kRowsAtOnce});
  while (const std::optional<BatchPlan> rows = plans()) {
    std::vector<int64_t> samples;
    std::vector<int64_t> labels;
    for (const int64_t row : rows->indices)
      labels.push_back(loader.dataset().label(samples.emplace_back(known->samples[row])));
    table.add(samples,
              digest(known->of(rows->indices), targets_of(loader.dataset(), labels, at::kCPU)));
  }
  return true;
}

}  // namespace

Evaluation judge(const Task& task, const Scored& scored) {
  Evaluation evaluation{
      .scores = {.loss = task.score("loss", scored), .samples = std::ssize(scored.samples)},
      .actual = {},
      .predicted = {},
      .correct = {},
      .thresholds = scored.thresholds};
  for (const std::string& name : find_task(task.spec().name).scores)
    evaluation.scores.set(name, task.score(name, scored));
  task.detail(scored, evaluation);
  return evaluation;
}

std::optional<ScoredSplit> Evaluator::operator()(Classifier& model, const Task& task,
                                                 Loader& loader, Use use) const {
  const Group& group = runtime.group;
  const Dataset& dataset = loader.dataset();
  const int64_t samples = dataset.size();
  const int64_t room =
      use == Use::kTest || metric == EvalMetric::kAuroc ? kMaxOutputs : kMaxOutputsEachEpoch;
  DigestTable table(samples);
  const Digest digest = [&](const at::Tensor& outputs, const at::Tensor& targets) {
    return task.digest(outputs, targets, /*whole=*/samples * outputs.size(1) <= room);
  };
  if (!(cached_outputs ? collect_known(*this, loader, digest, table)
                       : collect_computed(*this, model, task, loader, digest, table)))
    return std::nullopt;

  ScoredSplit result{{}, table.finish(group)};
  auto& [evaluation, scored] = result;
  const int64_t unreadable = samples - std::ssize(scored.samples);
  loader.check_unreadable(unreadable);
  if (unreadable == samples)
    throw InputError("none of the {} evaluation samples is readable", samples);
  if (group.is_main()) {
    scored.targets = all_targets(dataset);
    if (const SampleList* list = dataset.list()) {
      scored.groups = group_numbers(*list);
      set_leaked_aside(*list, scored);
    }
    scored.thresholds = use == Use::kTest
                            ? task.spec().thresholds
                            : (thresholds.empty() ? task.choose_thresholds(scored) : thresholds);
    evaluation = judge(task, scored);
    evaluation.scores.unreadable = unreadable;
    add_scores_with_leaked(task, scored, evaluation.scores);
    if (use == Use::kTest) {
      add_intervals(task, scored, evaluation.scores);
      add_calibrated_scores(calibration, scored, evaluation.scores);
    }
  }
  evaluation = from_rank_0(group, evaluation);
  return result;
}

void Evaluator::add_intervals(const Task& task, const Scored& scored, Scores& scores) const {
  NamedScores all = scores.all();
  all.emplace_back("loss", scores.loss);
  for (const auto& [name, value] : all) {
    const bool wanted =
        name == name_of(metric) || (name != "auroc" && name != "ece" && name != "loss");
    if (wanted && std::isfinite(value)) scores.intervals[name] = task.interval(name, value, scored);
  }
}

}  // namespace trainer
