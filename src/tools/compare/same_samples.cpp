#include "tools/compare/same_samples.h"

#include <ranges>

#include "config/inputs.h"
#include "core/log.h"
#include "core/outputs.h"
#include "core/text.h"
#include "dataset/index.h"
#include "dataset/split/copies.h"
#include "dataset/split/splitting.h"
#include "infer/predictor.h"
#include "resolve/translate.h"
#include "runtime/loaders.h"

namespace trainer {
namespace {

// The logit of a class that a model lacks.
constexpr double kNeverAnswered = -1e4;

// An earlier run's config has every key, most of them idle.
Config quietly_loaded(const fs::path& folder) {
  const QuietLog quiet;
  return load_config(folder);
}

// The run's split.csv, or else its training split as it is now. Nothing if neither is at hand.
std::optional<SplitRecord> samples_known_to(const Config& keys, const DataSpec& where) {
  if (auto record = SplitRecord::load(result_file(keys.folder, "split.csv", input_files(keys))))
    return record;
  try {
    const QuietLog quiet;
    const SampleList train = index_split(where, Sources(where), Split::kTrain).samples;
    return SplitRecord{
        "", rows_of(train, Split::kTrain, where.root, train.paths.size() <= kMaxSearchedForCopies)};
  } catch (const InputError&) {
    return std::nullopt;
  }
}

// Marks the samples that the run trained on, and their relatives, and gives the others its groups.
bool mark_learned(const Resolved& run, SampleList& list, std::vector<bool>& learned) {
  const DataSpec where = data_spec(run.record, run.specs.model);
  const std::optional<SplitRecord> record = samples_known_to(run.record, where);
  if (!record) return false;
  const auto trained = record->training_groups();
  const auto rows = record->find(rows_of(list, Split::kVal, where.root, /*with_checksums=*/true));
  if (list.groups.empty()) list.groups = list.paths;
  for (size_t i = 0; i < rows.size(); ++i) {
    if (rows[i] == nullptr) continue;
    learned[i] = learned[i] || rows[i]->split == Split::kTrain || trained.contains(rows[i]->group);
    if (!rows[i]->group.empty()) list.groups[i] = rows[i]->group;
  }
  return true;
}

// The run's task with these classes. `columns` has each one's output, or -1.
TaskSpec in_classes(const TaskSpec& own, const ClassNames& classes,
                    const std::vector<int64_t>& columns) {
  const auto pick = [&](const std::vector<double>& values) {
    std::vector<double> picked;
    for (size_t i = 0; i < columns.size() && !values.empty(); ++i)
      picked.push_back(columns[i] < 0 ? 0.5 : values[columns[i]]);
    return picked;
  };
  return {
      own.name, classes, {pick(own.scale.mean), pick(own.scale.deviation)}, pick(own.thresholds)};
}

// [samples, columns], with NaN for those that are unreadable.
at::Tensor logits_of(const Resolved& run, Runtime& runtime, Loader& loader,
                     const std::vector<int64_t>& columns) {
  const at::Tensor all = at::full({loader.dataset().size(), std::ssize(columns)}, NAN);
  const at::Tensor chosen = at::tensor(columns);
  Predictor(run.specs.model, run.specs.task, run.trained, runtime)
      .predict(loader, [&](const HostBatch& batch, const Predictions& predictions) {
        all.index_copy_(0, at::tensor(batch.plan.indices),
                        predictions.logits.index_select(1, chosen.clamp_min(0))
                            .masked_fill(chosen < 0, kNeverAnswered));
      });
  return all;
}

}  // namespace

SameSamples::SameSamples(const std::vector<std::string>& folders, const fs::path& data) {
  std::deque<Resolved> opened;
  for (const std::string& folder : folders) {
    runs.push_back({to_valid_utf8(folder)});
    const TaskSpec& task =
        opened.emplace_back(resolve(quietly_loaded(folder), {Request::Job::kPredict})).specs.task;
    if (task.name != opened[0].specs.task.name)
      throw InputError("{} is for {}, and {} for {}", folder, task.name, folders[0],
                       opened[0].specs.task.name);
  }
  const Resolved& reader =
      *std::ranges::max_element(opened | std::views::reverse, {},
                                [](const Resolved& run) { return run.specs.task.classes.size(); });
  keys = reader.record;
  const LabelKind kind = task_of(keys).labels;
  LabelledSamples listed =
      index_path(data_spec(keys, reader.specs.model), data,
                 kind == LabelKind::kNumbers ? reader.specs.task.classes : ClassNames{});
  SampleList& list = listed.samples;
  classes = listed.classes;
  std::vector<bool> learned(list.paths.size());
  for (size_t i = 0; i < runs.size(); ++i) {
    const ClassNames& own = opened[i].specs.task.classes;
    const std::vector<int64_t> found = indices_by_name(listed.classes, own);
    if (const auto lacking = std::ranges::count(found, -1); lacking > 0) {
      const std::string& example = listed.classes[std::ranges::find(found, -1) - found.begin()];
      const std::string remark = fmt::format("{} lacks {} of the {} classes in {}, such as '{}'",
                                             runs[i].name, lacking, found.size(), data, example);
      if (lacking == std::ssize(found) || kind == LabelKind::kNumbers)
        throw InputError("{}", remark);
      remarks.push_back(remark + ", and so gets their samples wrong");
    }
    for (size_t j = 0; const int64_t place : indices_by_name(own, classes)) {
      if (place < 0 && kind == LabelKind::kClass) classes.push_back(own[j]);
      ++j;
    }
    if (!mark_learned(opened[i], list, learned))
      remarks.push_back(fmt::format(
          "the training files of {} are not at hand, so some of these samples may be among them",
          runs[i].name));
  }
  if (const auto count = std::ranges::count(learned, true); count == std::ssize(learned)) {
    remarks.emplace_back(
        "all of these samples, or relatives of them, were trained on, so the scores flatter the "
        "models");
  } else if (count > 0) {
    take_samples(list, learned);
    remarks.push_back(fmt::format("{} left out, as a run has trained on them or on their relatives",
                                  counted(count, "sample")));
  }

  std::vector<at::Tensor> logits;
  std::unique_ptr<Runtime> runtime;
  std::unique_ptr<Loader> loader;
  LoaderSpec loading;
  for (size_t i = 0; i < runs.size(); ++i) {
    const Specs& specs = opened[i].specs;
    const std::vector<int64_t> columns = indices_by_name(classes, specs.task.classes);
    runs[i].task = make_task(in_classes(specs.task, classes, columns));
    loading = specs.loader;
    loading.max_unreadable = 1;
    loader.reset();
    runtime = std::make_unique<Runtime>(specs.compute, specs.model.input, Launch{});
    loader = std::make_unique<Loader>(test_loader(loading, *runtime, list));
    logits.push_back(logits_of(opened[i], *runtime, *loader, columns));
  }
  samples = loader->shared_dataset();

  struct : Classifier {
  } unused;  // the outputs are known
  const at::Tensor readable = (~at::cat(logits, 1).isnan().any(1)).nonzero().flatten().contiguous();
  const auto* first = readable.const_data_ptr<int64_t>();
  for (size_t i = 0; i < runs.size(); ++i) {
    Evaluator evaluator{*runtime, loading, reader.specs.run.metric};
    evaluator.cached_outputs = [&](Loader&) {
      return KnownOutputs{{first, first + readable.numel()}, [&](std::span<const int64_t> rows) {
                            return logits[i].index_select(
                                0, readable.narrow(0, rows[0], std::ssize(rows)));
                          }};
    };
    runs[i].outputs = unscale(logits[i], runs[i].task->spec().scale).contiguous();
    runs[i].result =
        evaluator(unused, *runs[i].task, *loader, Evaluator::Use::kTest).value_or(ScoredSplit{});
  }
}

}  // namespace trainer
