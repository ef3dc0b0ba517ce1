#include "infer/inference.h"

#include "infer/testing.h"
#include "report/review.h"
#include "setup/loaders.h"
#include "setup/settle.h"
#include "setup/translate.h"
#include "task/guesses.h"
#include "trainer/compat/engine.h"
#include "trainer/core/table.h"
#include "trainer/report/html.h"
#include "trainer/report/results.h"

namespace trainer {

at::Tensor infer(Classifier& model, const Batch& batch, const Runtime& runtime) {
  return run_model(model, *make_task({}), batch, runtime);
}

int64_t evaluation_batch(const Config& config, const Dataset& dataset) {
  return evaluation_batch(loader_spec(config), dataset);
}

std::optional<Evaluation> evaluate(Classifier& model, Loader& loader, const Config& config,
                                   const Runtime& runtime, const std::function<bool()>& should_stop,
                                   std::vector<Guess>* guesses) {
  const LoaderSpec loading = loader_spec(config);
  const auto task = make_task({.classes = with_index_names({}, config.model.num_classes)});
  const Evaluator evaluator{runtime, loading, config.eval.eval_metric, should_stop};
  const std::optional<Verdict> verdict =
      evaluator(model, *task, loader, Evaluator::Use::kValidation);
  if (!verdict) return std::nullopt;
  if (guesses != nullptr) *guesses = guesses_in(verdict->scored);
  return verdict->evaluation;
}

std::optional<Scores> test_model(Classifier& model, const LabelledSamples& data,
                                 const Config& config, Runtime& runtime, const fs::path& file,
                                 const std::function<bool()>& should_stop) {
  const LoaderSpec loading = loader_spec(config);
  const std::optional<Evaluation> result =
      test_model(model, *make_task({.classes = data.classes}), data.samples,
                 {runtime, loading, config.eval.eval_metric, should_stop}, runtime, file);
  return result ? std::optional(result->scores) : std::nullopt;
}

Scores evaluate_weights(const Config& config, const WeightsChoice& choice, const Launch& launch,
                        const fs::path& predictions) {
  return evaluate_trained(config, {.job = Request::Job::kEvaluate, .weights = choice}, launch,
                          predictions);
}

int64_t predict(const Config& config, const WeightsChoice& choice,
                const std::vector<std::string>& paths,
                const std::function<void(const Prediction&)>& report) {
  return predict_files(config, choice, paths, [&](const FilePrediction& prediction) {
    const auto& [path, outputs, task, more] = prediction;
    if (task.spec().name != TaskSpec{}.name)
      throw InputError("these weights are for {}, which predict() does not know", task.spec().name);
    const at::Tensor logits =
        at::tensor(at::ArrayRef(outputs.data(), outputs.size())).to(at::kFloat).unsqueeze(0);
    const at::Tensor probabilities = logits.softmax(1);
    report({path, Scored::row<float>(logits, 0), Scored::row<float>(probabilities, 0),
            task.spec().classes});
  });
}

void write_predictions(const fs::path& file, std::span<const std::string> paths,
                       std::span<const int32_t> labels, std::span<const Guess> guesses,
                       std::span<const std::string> classes) {
  std::string text = fmt::format("path,{}\n", kGuessColumns);
  for (size_t i = 0; i < paths.size(); ++i)
    text += fmt::format("{},{}\n", csv_text(paths[i]), guess_cells(labels[i], guesses[i], classes));
  write_atomically(file, text);
}

void write_mistakes(const fs::path& folder, int epoch, const ScoredSamples& samples) {
  write_review(folder, epoch, review_guesses(samples.guesses, samples.label, kMistakesShown),
               samples.name, samples.picture);
}

void note_mistakes(const fs::path& folder, int epoch, const Dataset& dataset,
                   std::span<const Guess> guesses) {
  write_mistakes(
      folder, epoch,
      {guesses, [&](int64_t i) { return dataset.label(i); },
       [&](int64_t i) { return dataset.name(i); },
       [&](int64_t i) { return load_strip(dataset, i).crop(Rect::whole(dataset.frame_size())); }});
}

}  // namespace trainer
