#include "train/lessons.h"

#include <c10/util/ScopeExit.h>
#include <spdlog/spdlog.h>

#include "dataset/unlabelled.h"
#include "infer/feature_cache.h"
#include "infer/forward_pass.h"
#include "infer/look_alikes.h"
#include "infer/predictor.h"
#include "models/probe_blend.h"
#include "runtime/loaders.h"
#include "train/rank_0.h"

namespace trainer {
namespace {

constexpr int64_t kMaxKeptOutputs = int64_t{1} << 28;

// The teacher's view of some samples, with zeros for the unreadable. Only rank 0 has any values.
struct TeacherView {
  at::Tensor outputs;
  at::Tensor features;
  std::vector<int64_t> readable;
};

class Teacher {
 public:
  Teacher(const Specs& specs, const TeacherSpec& spec, const Evaluator& evaluator, Runtime& runtime)
      : spec_(spec),
        evaluator_(evaluator),
        runtime_(runtime),
        loading_(specs.loader),
        predictor_(spec.model, spec.task,
                   spec.file.empty() ? TrainedWeights{} : open_trained(spec.file, {}, ""), runtime),
        backbone_(Backbone::if_any(predictor_.model(), spec.model.input.shape())) {
    loading_.eval = spec.own_view.value_or(loading_.eval);
    loading_.cache = CacheKind::kUnset;
    loading_.max_unreadable = 1;
    StateDict weights = predictor_.model().state_dict();
    if (const auto& blend = predictor_.model().blend)
      std::ranges::move(blend->stored(), std::back_inserter(weights));
    file_ = open_kept_rows(specs.run.folder, spec.model, checksum_of(weights), loading_, runtime,
                           width());
  }

  std::optional<TeacherView> look_at(const SampleList& samples, std::string_view split) const {
    const at::Tensor all = at::zeros({std::ssize(samples.paths), width()});
    std::vector<int64_t> readable;
    if (!samples.paths.empty()) {
      const InputSpec& input = spec_.model.input;
      const Uploader students = std::exchange(
          runtime_.upload,
          {runtime_.device, runtime_.format, input.normalization(), input.size.width});
      const auto restore = c10::make_scope_exit([&] { runtime_.upload = students; });
      Loader loader = evaluation_loader(loading_, runtime_, samples);
      ForwardPass forward(predictor_.model(), runtime_, backbone_);
      const auto compute = [&](const Batch& batch) {
        return forward(batch).rows(predictor_.task());
      };
      const std::optional<Features> rows =
          kept_rows(file_, {"The teacher's outputs", width(), compute}, loader, evaluator_, split);
      if (!rows) return std::nullopt;
      readable = rows->samples;
      if (!readable.empty()) all.index_copy_(0, at::tensor(readable), rows->file->read(rows->ids));
    }
    const int64_t classes = spec_.model.options.num_classes;
    at::Tensor outputs = all.slice(1, 0, classes);
    if (!spec_.task.scale.mean.empty()) outputs = unscale(outputs, spec_.task.scale);
    if (!spec_.outputs.empty()) outputs = outputs.index_select(1, at::tensor(spec_.outputs));
    return TeacherView{outputs.contiguous(), all.slice(1, classes), std::move(readable)};
  }

  double score(const TeacherView& seen, const SampleList& samples, const TaskSpec& task) const {
    const OutputScale& scale = task.scale;
    const at::Tensor outputs =
        scale.mean.empty() ? seen.outputs
                           : (seen.outputs - at::tensor(scale.mean)) / at::tensor(scale.deviation);
    Evaluator known = evaluator_;
    known.cached_outputs = [&](Loader&) {
      return KnownOutputs{seen.readable, [&](std::span<const int64_t> rows) {
                            const at::Tensor places =
                                at::tensor(at::ArrayRef(&seen.readable[rows[0]], rows.size()));
                            return outputs.index_select(0, places).to(at::kFloat);
                          }};
    };
    Loader loader = evaluation_loader(loading_, runtime_, samples);
    return known(predictor_.model(), *make_task(task), loader, Evaluator::Use::kValidation)
        .value_or(ScoredSplit{})
        .evaluation.scores[name_of(known.metric)];
  }

  // Its answers, as append_samples() takes labels.
  at::Tensor labels_for(const at::Tensor& outputs, LabelKind kind) const {
    if (kind == LabelKind::kClass) return outputs.argmax(1);
    if (kind == LabelKind::kNumbers) return outputs;
    const std::vector<double>& bars = spec_.task.thresholds;
    return bars.empty() || !spec_.outputs.empty() ? outputs > 0
                                                  : outputs.sigmoid() > at::tensor(bars);
  }

 private:
  int64_t width() const {
    return spec_.model.options.num_classes + (backbone_ ? backbone_->width() : 0);
  }

  const TeacherSpec& spec_;
  const Evaluator& evaluator_;
  Runtime& runtime_;
  LoaderSpec loading_;
  Predictor predictor_;
  std::optional<Backbone> backbone_;
  std::shared_ptr<FeatureFile> file_;
};

}  // namespace

std::optional<Lessons> take_lessons(const Specs& specs, Data& data, Runtime& runtime,
                                    const std::function<bool()>& should_stop) {
  const std::optional<TeacherSpec>& spec = specs.solver.teacher;
  if (!spec || !spec->own_view) return Lessons{};
  const Origins& origins = specs.run.origins;
  const SampleList none;
  const SampleList unlabelled =
      spec->unlabelled.empty() ? none : origins.blaming("distill.unlabelled", [&] {
        return list_unlabelled(spec->unlabelled);
      });
  const SampleList& test = data.test && !unlabelled.paths.empty() ? *data.test : none;
  const SampleList all = all_files_of({&data.train, &data.val, &test, &unlabelled});
  if (std::ssize(all.paths) * specs.model.options.num_classes > kMaxKeptOutputs)
    origins.refuse("distill.keep_outputs", "the samples times the classes are more than {}",
                   kMaxKeptOutputs);
  if (!unlabelled.paths.empty() && all.paths.size() > kMaxComparedPictures)
    origins.refuse("distill.unlabelled",
                   "with these, there are more than {} pictures to search for relatives",
                   kMaxComparedPictures);

  const Evaluator evaluator{runtime, specs.loader, specs.run.metric, should_stop};
  spdlog::info("The teacher:");
  const Teacher teacher(specs, *spec, evaluator, runtime);
  std::vector<TeacherView> views;
  for (const auto& [list, split] :
       {std::pair<const SampleList*, const char*>{&data.train, "training"},
        {&data.val, "validation"},
        {&test, "test"},
        {&unlabelled, "unlabelled"}}) {
    std::optional<TeacherView> view = teacher.look_at(*list, split);
    if (!view) return std::nullopt;
    runtime.group.broadcast(view->outputs);
    views.push_back(std::move(*view));
  }
  Lessons lessons{views[0].outputs, teacher.score(views[1], data.val, specs.task)};
  if (unlabelled.paths.empty()) return lessons;

  const at::Tensor is_used = at::zeros({std::ssize(unlabelled.paths)}, at::kLong);
  const bool finished = on_rank_0(evaluator, [&](const std::function<void()>& tick) {
    const at::Tensor features =
        at::cat({views[0].features, views[1].features, views[2].features, views[3].features});
    const std::vector<bool> usable =
        usable_unlabelled(all, data.train.paths.size(), data.val.paths.size() + test.paths.size(),
                          find_look_alikes(all, specs.loader.decode,
                                           features.size(1) > 0 ? features : at::Tensor(), tick));
    for (const int64_t sample : views[3].readable) is_used[sample] = usable[sample] ? 1 : 0;
  });
  if (!finished) return std::nullopt;
  runtime.group.broadcast(is_used);
  const at::Tensor used = is_used.nonzero().flatten();
  std::vector<std::string> files;
  for (const int64_t sample : std::span(used.const_data_ptr<int64_t>(), used.numel()))
    files.push_back(unlabelled.paths[sample]);
  spdlog::info(
      "The teacher labels {} more pictures; {} are left out as unreadable, as copies, or as "
      "relatives of scored ones",
      files.size(), unlabelled.paths.size() - files.size());
  const at::Tensor outputs = views[3].outputs.index_select(0, used);
  const at::Tensor labels =
      teacher.labels_for(outputs, find_task(specs.task.name).labels).to(at::kDouble).contiguous();
  append_samples(data.train, files, std::span(labels.const_data_ptr<double>(), labels.numel()));
  lessons.outputs = at::cat({lessons.outputs, outputs});
  return lessons;
}

}  // namespace trainer
