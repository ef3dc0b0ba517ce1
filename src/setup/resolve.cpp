#include "setup/resolve.h"

#include "data/splitting.h"
#include "setup/data_index.h"
#include "setup/data_warnings.h"
#include "setup/settle.h"
#include "setup/translate.h"

namespace trainer {
namespace {

using Job = Request::Job;

// The config is copied, and the copy filled in step by step, so that it can be kept as a record.
class Resolver {
 public:
  Resolver(Config config, const Request& request) : draft_(std::move(config)), request_(request) {}

  Setup run() && {
    const bool infers = request_.job == Job::kEmbed || request_.job == Job::kPredict ||
                        request_.job == Job::kEvaluate;
    if (infers) {
      use_weights();
    } else {
      start_afresh();
    }
    Specs specs{compute_spec(draft_), model_spec(draft_),  std::move(task_),
                loader_spec(draft_),  solver_spec(draft_), run_spec(draft_)};
    specs.compute.forward_only = infers;
    if (draft_.has_teacher() && (request_.job == Job::kTrain || request_.job == Job::kTime))
      specs.solver.teacher = resolve_teacher(draft_.distill, specs.model, specs.task);
    return {std::move(specs), std::move(draft_), std::move(data_), std::move(trained_)};
  }

 private:
  void start_afresh() {
    const DataSpec spec = data_spec(draft_);
    const Sources sources(spec);
    // A slip in a path is found before any download.
    if (request_.job == Job::kTrain) {
      sources.require(Split::kTrain);
      if (!sources.divides_training()) sources.require(Split::kVal);
    }
    settle_recipe(draft_);
    if (draft_.independent_training && request_.rank) {
      draft_.seed += *request_.rank;
      draft_.folder /= fmt::format("rank-{}", *request_.rank);
    }
    (request_.job == Job::kTrain ? settle_model_to_train : settle_model)(draft_);
    if (request_.job == Job::kBuild) return;
    settle_probe(draft_);

    LabelledSamples train =
        request_.job == Job::kTrain ? index_to_train(spec, sources) : index_any(spec, sources);
    settle_outputs(draft_, train.classes);
    settle_loss_weights(draft_, train.samples);
    task_ = fit_task(draft_, train);
    task_.titles = mapped_titles(spec, train.classes);
    if (request_.job == Job::kTrain) data_.exemplars = exemplars_of(train.samples);
    data_.train = std::move(train.samples);
  }

  LabelledSamples index_to_train(const DataSpec& spec, const Sources& sources) {
    const bool is_heard = request_.rank.value_or(0) == 0;
    auto [splits, test] = index_all(spec, sources, /*accounts_for_files=*/is_heard);
    if (is_heard && !spec.is_video())
      warn_of_exposure(splits.train.samples, decode_options_of(draft_.data_loader));
    data_.test = std::move(test);
    data_.val = std::move(splits.val);
    return std::move(splits.train);
  }

  // A folder that has only a val split will do for timing.
  static LabelledSamples index_any(const DataSpec& spec, const Sources& sources) {
    const bool val_only = !sources.find(Split::kTrain) && sources.find(Split::kVal);
    return index_split(spec, sources, val_only ? Split::kVal : Split::kTrain);
  }

  void use_weights() {
    trained_ = settle_trained(draft_, chosen_file(draft_, request_.weights), request_.weights.ema);
    settle_recipe(draft_);
    if (request_.job == Job::kEmbed) return;
    const bool keeps_outputs =
        trained_.task && trained_.task->name == draft_.task && draft_.finetune.label_map.empty();
    task_ = keeps_outputs ? trained_.task.value_or(TaskSpec{}) : TaskSpec{draft_.task};
    if (!keeps_outputs) trained_.scale = {};
    if (!keeps_outputs) trained_.calibration.clear();
    task_.classes = classes_of(draft_, trained_);
    if (request_.job == Job::kEvaluate) index_scored();
    if (!task_.classes.empty()) settle_outputs(draft_, task_.classes);
    task_.classes = with_index_names(std::move(task_.classes), draft_.model.num_classes);
  }

  void index_scored() {
    const DataSpec spec = data_spec(draft_);
    LabelledSamples scored = request_.data.empty()
                                 ? index_chosen_split(spec)
                                 : index_elsewhere(spec, request_.data, task_.classes);
    if (task_.classes.empty() && std::ssize(scored.classes) != draft_.model.num_classes) {
      draft_.refuse("data_loader.class_map",
                    "{} has {} classes and the model {} outputs, so a class map must say which is "
                    "which",
                    scored.samples.root, scored.classes.size(), draft_.model.num_classes);
    }
    task_.classes = std::move(scored.classes);
    data_.test = std::move(scored.samples);
  }

  LabelledSamples index_chosen_split(const DataSpec& spec) const {
    const Sources sources(spec);
    const Split usual = spec.is_video() && sources.find(Split::kTest) ? Split::kTest : Split::kVal;
    return index_split(spec, sources, request_.split.value_or(usual), task_.classes);
  }

  Config draft_;
  const Request& request_;
  TaskSpec task_;
  Data data_;
  Trained trained_;
};

}  // namespace

Setup resolve(const Config& config, const Request& request) {
  return Resolver(config, request).run();
}

}  // namespace trainer
