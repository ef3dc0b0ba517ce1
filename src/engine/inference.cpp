#include "trainer/engine/inference.h"

#include <spdlog/spdlog.h>

#include "models/layers/fusion.h"
#include "trainer/checkpoint/snapshot_store.h"
#include "trainer/config/keys.h"
#include "trainer/engine/data_setup.h"
#include "trainer/engine/evaluator.h"
#include "trainer/engine/model_source.h"
#include "trainer/engine/options.h"
#include "trainer/engine/testing.h"
#include "trainer/engine/trained_model.h"

namespace trainer {
namespace {

// Empty: the weights that the config starts from.
fs::path choose_file(const Config& config, const WeightsChoice& choice) {
  if (!choice.file.empty()) return choice.file;
  const fs::path best = SnapshotStore(config.folder).best_file();
  return fs::exists(best) ? best : config.model.resume;
}

// The classes that training on this config's data would have; none if the data is not at hand.
ClassNames training_classes(const Config& config) {
  const std::optional<fs::path> train = find_split(config, Split::kTrain);
  try {
    return train && (fs::is_directory(*train) || !config.is_video())
               ? index_samples(config, *train).classes
               : ClassNames{};
  } catch (const InputError&) {
    return {};
  }
}

SampleList list_files(const std::vector<std::string>& paths, Media media) {
  SampleList list;
  for (const std::string& path : paths) {
    if (std::error_code error; !fs::is_directory(path, error)) {
      list.paths.push_back(path);
      continue;
    }
    const std::vector<std::string> found = find_files(path, media);
    if (found.empty())
      throw InputError("{} holds no {}", path, media == Media::kImages ? "images" : "videos");
    for (const std::string& name : found) list.paths.push_back(fs::path(path) / name);
  }
  list.labels.resize(list.paths.size());
  return list;
}

std::span<const float> row_of(const at::Tensor& matrix, int64_t row) {
  return {matrix.const_data_ptr<float>() + row * matrix.size(1),
          static_cast<size_t>(matrix.size(1))};
}

}  // namespace

TrainedWeights read_chosen(Config& config, const WeightsChoice& choice) {
  TrainedWeights trained = read_trained(config, choose_file(config, choice), choice.ema);
  if (!config.finetune.label_map.empty()) trained.classes.clear();
  if (trained.classes.empty()) trained.classes = mapped_classes(config);
  if (trained.classes.empty() && config.finetune.label_map.empty())
    trained.classes = labels_beside(trained.weights.file);
  if (trained.classes.empty()) {
    trained.classes = training_classes(config);
    // They are not the classes of weights that have yet to be fine-tuned on them.
    if (config.model.pretrained && std::ssize(trained.classes) != config.model.num_classes)
      trained.classes.clear();
  }
  return trained;
}

ClassNames output_labels(Config& config, ClassNames classes) {
  if (!classes.empty()) settle_num_classes(config, classes);
  while (std::ssize(classes) < config.model.num_classes)
    classes.push_back(std::to_string(classes.size()));
  return classes;
}

Scores evaluate_weights(Config config, const WeightsChoice& choice, const Launch& launch,
                        const fs::path& predictions) {
  const TrainedWeights trained = read_chosen(config, choice);
  Runtime runtime(config, launch);
  const auto model = load_trained(config, runtime, trained.weights);
  const LabelledSamples val =
      index_split(config, config.is_video() ? Split::kTest : Split::kVal, trained.classes);
  if (trained.classes.empty() && std::ssize(val.classes) != config.model.num_classes) {
    config.refuse("data_loader.class_map",
                  "{} has {} classes and the model {} outputs, so a class map must say "
                  "which is which",
                  val.samples.root, val.classes.size(), config.model.num_classes);
  }
  settle_num_classes(config, val.classes);
  const fs::path file = predictions.empty() && config.is_video()
                            ? config.folder / "eval-predictions.csv"
                            : predictions;
  return test_model(*model, val, config, runtime, file, [] { return false; }).value_or(Scores{});
}

int64_t predict(Config config, const WeightsChoice& choice, const std::vector<std::string>& paths,
                const std::function<void(const Prediction&)>& report) {
  const TrainedWeights trained = read_chosen(config, choice);
  config.data_loader.max_unreadable = 1;
  config.data_loader.cache = CacheKind::kUnset;
  Runtime runtime(config, Launch{});
  const auto model = load_trained(config, runtime, trained.weights);
  const ClassNames labels = output_labels(config, trained.classes);
  Loader loader = test_loader(config, runtime, list_files(paths, media_of(config)));
  Loader::Stream stream = loader.stream(
      evaluation_plans(loader.dataset().size(), {evaluation_batch(config, loader.dataset())}));
  InferenceWeights packed;
  const InferenceWeights::InUse in_use(packed);
  int64_t unreadable = 0;
  while (const std::optional<HostBatch> batch = stream.next()) {
    unreadable += std::ssize(batch->unreadable);
    if (batch->size() == 0) continue;
    const at::Tensor logits =
        infer(*model, runtime.upload(*batch, runtime.input_dtype), runtime).cpu().contiguous();
    if (!logits.isfinite().all().item<bool>())
      throw Error("the weights in {} give logits that are not finite", trained.weights.file);
    const at::Tensor probabilities = logits.softmax(1);
    for (int64_t row = 0; row < batch->size(); ++row) {
      report({loader.dataset().name(batch->plan.indices[row]), row_of(logits, row),
              row_of(probabilities, row), labels});
    }
  }
  return unreadable;
}

}  // namespace trainer
