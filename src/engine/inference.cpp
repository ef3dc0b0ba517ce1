#include "trainer/engine/inference.h"

#include <spdlog/spdlog.h>

#include "trainer/checkpoint/snapshot_store.h"
#include "trainer/config/keys.h"
#include "trainer/engine/data_setup.h"
#include "trainer/engine/evaluator.h"
#include "trainer/engine/multi_view.h"
#include "trainer/engine/options.h"
#include "trainer/engine/trained_model.h"

namespace trainer {
namespace {

// Empty: the weights that the config starts from.
fs::path choose_file(const Config& config, const WeightsChoice& choice) {
  if (!choice.file.empty()) return choice.file;
  const fs::path best = SnapshotStore(config.folder).best_file();
  return fs::exists(best) ? best : config.model.resume;
}

// Also completes the config to match.
TrainedWeights read_weights(Config& config, const WeightsChoice& choice) {
  TrainedWeights trained = read_trained(config, choose_file(config, choice), choice.ema);
  if (!config.finetune.label_map.empty()) trained.classes.clear();
  if (trained.classes.empty() && !config.data_loader.class_map.empty()) {
    trained.classes = blaming(config, "data_loader.class_map",
                              [&] { return read_class_map(config.data_loader.class_map); });
  } else if (trained.classes.empty() && !config.data_loader.data_path.empty()) {
    const auto train = find_split(config.data_loader.data_path, Split::kTrain, media_of(config));
    if (train && fs::is_directory(*train))
      trained.classes = classes_of(find_files(*train, media_of(config)));
    // They are not the classes of weights that have yet to be fine-tuned on them.
    if (config.model.pretrained && std::ssize(trained.classes) != config.model.num_classes)
      trained.classes.clear();
  }
  return trained;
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

Scores evaluate_weights(Config config, const WeightsChoice& choice, const Launch& launch) {
  const TrainedWeights trained = read_weights(config, choice);
  const fs::path folder = split_folder(config, config.is_video() ? Split::kTest : Split::kVal);
  Runtime runtime(config, launch);
  const auto model = load_trained(config, runtime, trained.weights);
  LabelledSamples val = index_samples(config, folder, trained.classes);
  if (trained.classes.empty() && std::ssize(val.classes) != config.model.num_classes) {
    config.refuse("data_loader.class_map",
                  "{} has {} classes and the model {} outputs, so a class map must say "
                  "which is which",
                  folder, val.classes.size(), config.model.num_classes);
  }
  settle_num_classes(config, val.classes);
  if (config.is_video()) {
    return test_videos(*model, val, config, runtime, config.folder / "eval-predictions.csv",
                       [] { return false; })
        .value_or(Scores{});
  }
  Loader loader = evaluation_loader(config, runtime, std::move(val.samples));
  return evaluate(*model, loader, config, runtime, [] { return false; })
      .value_or(Evaluation{})
      .scores;
}

int64_t predict(Config config, const WeightsChoice& choice, const std::vector<std::string>& paths,
                const std::function<void(const Prediction&)>& report) {
  TrainedWeights trained = read_weights(config, choice);
  config.data_loader.max_unreadable = 1;
  config.data_loader.cache = CacheKind::kUnset;
  Runtime runtime(config, Launch{});
  const auto model = load_trained(config, runtime, trained.weights);
  ClassNames& labels = trained.classes;
  if (!labels.empty() && std::ssize(labels) != config.model.num_classes)
    settle_num_classes(config, labels);
  while (std::ssize(labels) < config.model.num_classes)
    labels.push_back(std::to_string(labels.size()));

  Loader loader = (config.is_video() ? test_loader : evaluation_loader)(
      config, runtime, list_files(paths, media_of(config)));
  Loader::Stream stream = loader.stream(
      evaluation_plans(loader.dataset().size(), {evaluation_batch(config, loader.dataset())}));
  int64_t unreadable = 0;
  while (const std::optional<HostBatch> batch = stream.next()) {
    unreadable += std::ssize(batch->unreadable);
    if (batch->size() == 0) continue;
    const at::Tensor logits = infer(*model, runtime.upload(*batch), runtime).cpu().contiguous();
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
