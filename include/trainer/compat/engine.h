#pragma once

#include <array>
#include <functional>
#include <optional>
#include <span>

#include "trainer/augment/transform.h"
#include "trainer/checkpoint/snapshot.h"
#include "trainer/data/collate.h"
#include "trainer/data/image_folder.h"
#include "trainer/data/video_dataset.h"
#include "trainer/loss/criterion.h"
#include "trainer/models/registry.h"
#include "trainer/optim/schedule.h"
#include "trainer/tools/export.h"
#include "trainer/tools/selftest.h"
#include "trainer/train/experiment.h"
#include "trainer/train/reporting.h"
#include "trainer/train/swa.h"

// What release 0.1 declared under trainer/engine/ and trainer itself has outgrown. It keeps working
// for the programs that were written against it. Most of it fills in a config, step by step.
namespace trainer {

// options.h. All but the first need a config that has been through the first.

void complete_config(Config& config);
inline constexpr std::array kStructureKeys{
    "model.name",           "model.num_classes",     "model.gp",
    "model.in_chans",       "model.plainnet_struct", "model.use_se",
    "model.no_BN",          "model.no_reslink",      "model.enable_se",
    "model.group_se",       "model.sampling",        "model.up_sampling_ratio",
    "model.shortcut_coeff", "model.fc_compress",     "video.num_frames",
    "video.tubelet_size"};
DecodeOptions decode_options(const Config& config);
Size input_size(const Config& config);
Size training_size(const Config& config, int epoch);
std::vector<int64_t> sample_shape(const Config& config);
EvalTransform eval_transform(const Config& config);
TrainTransform train_transform(const Config& config);
VideoOptions video_options(const Config& config);
CollateOptions training_collate_options(const Config& config, at::Device device);
Normalization normalization(const Config& config);
ModelOptions model_options(const Config& config);
BatchNormOverrides batch_norm_overrides(const Config& config, const Group& group);
CriterionOptions criterion_options(const Config& config);
OptimizerOptions optimizer_options(const Config& config, const Classifier& model);
Schedule schedule(const Config& config, int64_t global_batch, int64_t updates_per_epoch);
Json preprocessing(const Config& config);

template <class Check>
decltype(auto) blaming(const Config& config, std::string_view key, const Check& check) {
  try {
    return check();
  } catch (const InputError& error) {
    config.refuse(key, "{}", error.what());
  }
}

// data_index.h and data_setup.h

Media media_of(const Config& config);
std::optional<fs::path> find_split(const Config& config, Split split);
void require_split(const Config& config, Split split);
LabelledSamples index_samples(const Config& config, const fs::path& source,
                              ClassNames classes = {});
Splits index_splits(const Config& config, ClassNames classes = {});
/// The validation split stands in for a missing test split.
LabelledSamples index_split(const Config& config, Split split, ClassNames classes = {});
ClassNames mapped_classes(const Config& config);
void settle_num_classes(Config& config, const ClassNames& classes);
void settle_class_weights(Config& config, const SampleList& train);
BatchLayout checked_layout(const Config& config, const Group& group, int64_t samples);
Sampling sampling(const Config& config, const SampleList& train);
Loader training_loader(const Config& config, Runtime& runtime, SampleList images);
Loader test_loader(const Config& config, Runtime& runtime, SampleList videos);
Loader evaluation_loader(const Config& config, Runtime& runtime, SampleList images);

// model_source.h, model_setup.h and trained_model.h

void resolve_model(Config& config);
std::string architecture(const Config& config);
fs::path initial_weights_file(const Config& config);
std::vector<std::string> labels_beside(const fs::path& weights);
std::shared_ptr<Classifier> build_model(const Config& config, const Runtime& runtime);
int count_outputs(const Config& config, const StateDict& weights);
StateDict fit_weights(const Config& config, const FileWeights& weights, const Classifier& model,
                      Head head);
StateDict initial_weights(const Config& config, const fs::path& file, const Classifier& model);

struct TrainedWeights {
  FileWeights weights;
  ClassNames classes;
};

TrainedWeights read_trained(Config& config, const fs::path& file, std::optional<bool> ema = {});
std::shared_ptr<Classifier> load_trained(const Config& config, const Runtime& runtime,
                                         const FileWeights& weights);

// evaluator.h, testing.h and inference.h

at::Tensor infer(Classifier& model, const Batch& batch, const Runtime& runtime);
int64_t evaluation_batch(const Config& config, const Dataset& dataset);
std::optional<Evaluation> evaluate(Classifier& model, Loader& loader, const Config& config,
                                   const Runtime& runtime, const std::function<bool()>& should_stop,
                                   std::vector<Guess>* guesses = nullptr);
std::optional<Scores> test_model(Classifier& model, const LabelledSamples& data,
                                 const Config& config, Runtime& runtime, const fs::path& file,
                                 const std::function<bool()>& should_stop);
TrainedWeights read_chosen(Config& config, const WeightsChoice& choice);
ClassNames output_labels(Config& config, ClassNames classes);
Scores evaluate_weights(const Config& config, const WeightsChoice& choice, const Launch& launch,
                        const fs::path& predictions);

struct Prediction {
  const std::string& path;
  std::span<const float> logits;
  std::span<const float> probabilities;
  const std::vector<std::string>& labels;
};

/// For classification only.
int64_t predict(const Config& config, const WeightsChoice& choice,
                const std::vector<std::string>& paths,
                const std::function<void(const Prediction&)>& report);

// reporting.h, selftest.h, step_graph.h and swa.h

void note_mistakes(const fs::path& folder, int epoch, const Dataset& dataset,
                   std::span<const Guess> guesses);
void drop_faulty_paths(Config& config, at::Device device);
std::optional<std::string> recording_obstacle(const Config& config, int ranks);
bool is_swa_epoch(const Config& config, int epoch);

}  // namespace trainer
