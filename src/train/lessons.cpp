#include "train/lessons.h"

#include <c10/util/ScopeExit.h>
#include <spdlog/spdlog.h>

#include "core/fingerprint.h"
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

// The teacher's view of some samples, with zeros for the unreadable. Only rank 0 has more
// than the outputs.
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
        folder_(specs.run.folder),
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
    checksum_ = checksum_of(weights);
  }

  // At the plain pictures, as it would predict them.
  std::optional<TeacherView> look_at(const SampleList& samples, std::string_view split) const {
    return look(evaluation_loader(loading_, runtime_, samples), backbone_, "",
                "The teacher's outputs", split);
  }

  std::optional<TeacherView> look_at_keyed_view(const SampleList& samples, int view) const {
    // A view is drawn for a place in the list.
    const std::string list = Fingerprint(samples.paths).text();
    return look(keyed_view_loader(loading_, runtime_, samples, view, spec_.model.input.size), {},
                fmt::format("view {} of {} by {}", view, list, spec_.augmentation),
                fmt::format("The teacher's outputs for view {}", view + 1), "training");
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
  std::optional<TeacherView> look(Loader loader, const std::optional<Backbone>& backbone,
                                  std::string_view view, const std::string& title,
                                  std::string_view split) const {
    const int64_t classes = spec_.model.options.num_classes;
    const int64_t width = classes + (backbone ? backbone->width() : 0);
    const at::Tensor all = at::zeros({loader.dataset().size(), width});
    std::vector<int64_t> readable;
    if (all.numel() > 0) {
      const InputSpec& input = spec_.model.input;
      const Uploader students = std::exchange(
          runtime_.upload,
          {runtime_.device, runtime_.format, input.normalization(), input.size.width});
      const auto restore = c10::make_scope_exit([&] { runtime_.upload = students; });
      ForwardPass forward(predictor_.model(), runtime_, backbone);
      const auto compute = [&](const Batch& batch) {
        return forward(batch).rows(predictor_.task());
      };
      const std::optional<Features> rows = kept_rows(
          open_kept_rows(folder_, spec_.model, checksum_, loading_, runtime_, width, view),
          {title, width, compute}, loader, evaluator_, split);
      if (!rows) return std::nullopt;
      readable = rows->samples;
      if (!readable.empty()) all.index_copy_(0, at::tensor(readable), rows->file->read(rows->ids));
    }
    at::Tensor outputs = all.slice(1, 0, classes);
    if (!spec_.task.scale.mean.empty()) outputs = unscale(outputs, spec_.task.scale);
    if (!spec_.outputs.empty()) outputs = outputs.index_select(1, at::tensor(spec_.outputs));
    outputs = outputs.contiguous();
    runtime_.group.broadcast(outputs);
    return TeacherView{outputs, all.slice(1, classes), std::move(readable)};
  }

  const TeacherSpec& spec_;
  const Evaluator& evaluator_;
  Runtime& runtime_;
  fs::path folder_;
  LoaderSpec loading_;
  Predictor predictor_;
  std::optional<Backbone> backbone_;
  uint32_t checksum_;
};

// Adds the usable unlabelled pictures to the training samples. Returns false if interrupted.
bool add_unlabelled(const SampleList& unlabelled, const Teacher& teacher, const Specs& specs,
                    Data& data, const Evaluator& evaluator) {
  const SampleList test = data.test.value_or(SampleList{});
  const SampleList all = all_files_of({&data.train, &data.val, &test, &unlabelled});
  if (all.paths.size() > kMaxComparedPictures)
    specs.run.origins.refuse("distill.unlabelled",
                             "with these, there are more than {} pictures to search for relatives",
                             kMaxComparedPictures);
  std::vector<at::Tensor> features;
  TeacherView last;
  for (const auto& [list, split] :
       {std::pair<const SampleList*, const char*>{&data.train, "training"},
        {&data.val, "validation"},
        {&test, "test"},
        {&unlabelled, "unlabelled"}}) {
    std::optional<TeacherView> seen = teacher.look_at(*list, split);
    if (!seen) return false;
    last = std::move(*seen);
    features.push_back(last.features);
  }
  const at::Tensor is_used = at::zeros({std::ssize(unlabelled.paths)}, at::kLong);
  const bool finished = on_rank_0(evaluator, [&](const std::function<void()>& tick) {
    const at::Tensor known = features[0].size(1) > 0 ? at::cat(features) : at::Tensor();
    const std::vector<bool> usable =
        usable_unlabelled(all, data.train.paths.size(), data.val.paths.size() + test.paths.size(),
                          find_look_alikes(all, specs.loader.decode, known, tick));
    for (const int64_t sample : last.readable) is_used[sample] = usable[sample] ? 1 : 0;
  });
  if (!finished) return false;
  evaluator.runtime.group.broadcast(is_used);
  const at::Tensor used = is_used.nonzero().flatten();
  std::vector<std::string> files;
  for (const int64_t sample : std::span(used.const_data_ptr<int64_t>(), used.numel()))
    files.push_back(unlabelled.paths[sample]);
  spdlog::info(
      "The teacher labels {} more pictures; {} are left out as unreadable, as copies, or as "
      "relatives of scored ones",
      files.size(), unlabelled.paths.size() - files.size());
  const at::Tensor labels =
      teacher.labels_for(last.outputs.index_select(0, used), find_task(specs.task.name).labels)
          .to(at::kDouble)
          .contiguous();
  append_samples(data.train, files, std::span(labels.const_data_ptr<double>(), labels.numel()));
  return true;
}

}  // namespace

std::optional<Lessons> take_lessons(const Specs& specs, Data& data, Runtime& runtime,
                                    const std::function<bool()>& should_stop) {
  const std::optional<TeacherSpec>& spec = specs.solver.teacher;
  if (!spec || !spec->own_view) return Lessons{};
  const Origins& origins = specs.run.origins;
  const SampleList unlabelled =
      spec->unlabelled.empty() ? SampleList{} : origins.blaming("distill.unlabelled", [&] {
        return list_unlabelled(spec->unlabelled);
      });
  const int keyed = specs.loader.collate.keyed.count;
  const int views = std::max(keyed, 1);
  const int64_t samples = std::ssize(data.train.paths) + std::ssize(unlabelled.paths);
  if (views * samples * specs.model.options.num_classes > kMaxKeptOutputs)
    origins.refuse("distill.keep_outputs",
                   "the samples times their views and the classes are more than {}",
                   kMaxKeptOutputs);

  const Evaluator evaluator{runtime, specs.loader, specs.run.metric, should_stop};
  spdlog::info("The teacher:");
  const Teacher teacher(specs, *spec, evaluator, runtime);
  if (!unlabelled.paths.empty() && !add_unlabelled(unlabelled, teacher, specs, data, evaluator))
    return std::nullopt;
  std::vector<at::Tensor> outputs;
  for (int view = 0; view < views; ++view) {
    const std::optional<TeacherView> seen = keyed > 0 ? teacher.look_at_keyed_view(data.train, view)
                                                      : teacher.look_at(data.train, "training");
    if (!seen) return std::nullopt;
    outputs.push_back(seen->outputs);
  }
  const std::optional<TeacherView> validation = teacher.look_at(data.val, "validation");
  if (!validation) return std::nullopt;
  return Lessons{at::stack(outputs), teacher.score(*validation, data.val, specs.task)};
}

}  // namespace trainer
