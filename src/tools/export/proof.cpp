#include "tools/export/proof.h"

#include <ATen/CPUGeneratorImpl.h>

#include "infer/evaluator.h"
#include "report/progress.h"
#include "runtime/loaders.h"

namespace trainer {
namespace {

using Columns = std::map<std::string, std::vector<at::Tensor>>;

onnx::Session::Outputs joined(const Columns& columns) {
  onnx::Session::Outputs all;
  for (const auto& [name, parts] : columns) all[name] = at::cat(parts);
  return all;
}

}  // namespace

Proof::Proof(const Specs& specs, const Predictor& predictor, Runtime& runtime, SampleList samples)
    : specs_(specs),
      predictor_(predictor),
      runtime_(runtime),
      pictures_(samples, specs.loader.decode) {
  if (samples.paths.empty()) {
    std::vector<int64_t> sizes = specs.model.input.shape();
    sizes.insert(sizes.begin(), 8);
    noise_ = at::randn(sizes, at::detail::createCPUGenerator(0));
    first_input_ = noise_.slice(0, 0, 1);
    const at::NoGradGuard no_grad;
    expected_["logits"] = predictor.outputs(noise_, at::kDouble).to(at::kDouble);
    return;
  }
  LoaderSpec loading = specs.loader;
  loading.cache = CacheKind::kUnset;
  loading.max_unreadable = 1;
  loading.eval.views = 1;
  Loader& loader = loader_.emplace(evaluation_loader(loading, runtime, std::move(samples)));
  Columns columns;
  predictor.predict(loader, [&](const HostBatch& batch, const Predictions& predictions) {
    if (readable_.empty()) first_input_ = runtime.upload(batch).images.slice(0, 0, 1);
    readable_.insert(readable_.end(), batch.plan.indices.begin(), batch.plan.indices.end());
    columns["logits"].push_back(predictions.outputs);
    if (predictions.unknown.defined()) columns["unknown"].push_back(predictions.unknown);
    if (predictions.flagged.defined()) columns["flagged"].push_back(predictions.flagged);
  });
  if (readable_.empty()) throw InputError("none of the validation samples is readable");
  expected_ = joined(columns);
}

at::Tensor Proof::picture(size_t row) const {
  Image image = pictures_.decode(readable_[row]);
  return at::from_blob(image.bytes().data(), {1, image.height(), image.width(), kChannels},
                       at::kByte)
      .clone();
}

void Proof::for_each_input(bool as_picture, const std::function<void(const at::Tensor&)>& use) {
  if (as_picture) {
    for (size_t row = 0; row < readable_.size(); ++row) use(picture(row));
  } else if (loader_) {
    Loader::Stream stream = loader_->stream(evaluation_plans(loader_->dataset().size(), {1}));
    while (const std::optional<HostBatch> batch = stream.next()) {
      if (batch->size() > 0) use(runtime_.upload(*batch).images);
    }
  } else {
    std::ranges::for_each(noise_.split(1), use);
  }
}

at::Tensor Proof::standardised(const at::Tensor& outputs) const {
  const OutputScale& scale = specs_.task.scale;
  if (!scale.mean.empty()) return (outputs - at::tensor(scale.mean)) / at::tensor(scale.deviation);
  return outputs;
}

at::Tensor Proof::same_answers(const at::Tensor& outputs) const {
  const at::Tensor& expected = expected_.at("logits");
  const TaskSpec& task = specs_.task;
  switch (find_task(task.name).labels) {
    case LabelKind::kClass: return outputs.argmax(1) == expected.argmax(1);
    case LabelKind::kTags: {
      const at::Tensor bars =
          task.thresholds.empty() ? at::scalar_tensor(0.5) : at::tensor(task.thresholds);
      return ((outputs.sigmoid() > bars) == (expected.sigmoid() > bars)).all(1);
    }
    default: return ((standardised(outputs) - standardised(expected)).abs() <= 0.05).all(1);
  }
}

double Proof::score(const at::Tensor& outputs) {
  if (!loader_) return NAN;
  Evaluator evaluator{runtime_, specs_.loader, specs_.run.metric};
  evaluator.thresholds = specs_.task.thresholds;
  evaluator.cached_outputs = [&](Loader&) {
    return KnownOutputs{
        readable_, [&](std::span<const int64_t> rows) {
          return standardised(outputs.narrow(0, rows[0], std::ssize(rows))).to(at::kFloat);
        }};
  };
  return evaluator(predictor_.model(), predictor_.task(), *loader_, Evaluator::Use::kValidation)
      .value_or(ScoredSplit{})
      .evaluation.scores[name_of(specs_.run.metric)];
}

Agreement Proof::compare(const ExportedModel& model) {
  const at::Tensor& expected = expected_.at("logits");
  Columns columns;
  ProgressBar bar("running the export", expected.size(0), /*enabled=*/true);
  for_each_input(model.takes_pictures, [&](const at::Tensor& input) {
    for (const auto& [name, value] : model.session.run(input)) columns[name].push_back(value);
    if (bar.due()) bar.draw(std::ssize(columns[model.logits]), "samples");
  });
  const onnx::Session::Outputs found = joined(columns);
  const at::Tensor outputs = found.at(model.logits).to(at::kDouble);
  const auto size_of = [](const at::Tensor& values) { return values.norm().item<double>(); };
  Agreement agreement{.samples = expected.size(0),
                      .same = same_answers(outputs).sum().item<int64_t>(),
                      .distance = size_of(standardised(outputs) - standardised(expected)) /
                                  (size_of(standardised(expected)) + 1e-12),
                      .score = score(outputs),
                      .expected_score = score(expected)};
  for (const char* name : {"unknown", "flagged"}) {
    if (found.contains(name))
      agreement.same_flags[name] = (found.at(name) == expected_.at(name)).sum().item<int64_t>();
  }
  return agreement;
}

}  // namespace trainer
