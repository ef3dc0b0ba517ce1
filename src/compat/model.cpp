#include "setup/model.h"

#include "setup/model_source.h"
#include "setup/settle.h"
#include "setup/translate.h"
#include "trainer/compat/engine.h"

namespace trainer {

void resolve_model(Config& config) { settle_model(config); }

std::string architecture(const Config& config) { return model_spec(config).architecture(); }

fs::path initial_weights_file(const Config& config) {
  return initial_weights_file(model_spec(config).weights);
}

std::vector<std::string> labels_beside(const fs::path& weights) {
  return outputs_beside(weights).classes;
}

std::shared_ptr<Classifier> build_model(const Config& config, const Runtime& runtime) {
  return build_model(model_spec(config), runtime);
}

int count_outputs(const Config& config, const StateDict& weights) {
  return count_outputs(model_spec(config), weights);
}

StateDict fit_weights(const Config& config, const FileWeights& weights, const Classifier& model,
                      Head head) {
  return fit_weights(model_spec(config), weights, model, head);
}

StateDict initial_weights(const Config& config, const fs::path& file, const Classifier& model) {
  return initial_weights(model_spec(config), {config.task}, file, model);
}

TrainedWeights read_trained(Config& config, const fs::path& file, std::optional<bool> ema) {
  Trained trained = settle_trained(config, file, ema);
  settle_recipe(config);
  return {std::move(trained.weights), std::move(trained.classes)};
}

TrainedWeights read_chosen(Config& config, const WeightsChoice& choice) {
  const Trained trained = settle_trained(config, chosen_file(config, choice), choice.ema);
  settle_recipe(config);
  return {trained.weights, classes_of(config, trained)};
}

std::shared_ptr<Classifier> load_trained(const Config& config, const Runtime& runtime,
                                         const FileWeights& weights) {
  return load_trained(model_spec(config), {}, {weights}, runtime);
}

ClassNames output_labels(Config& config, ClassNames classes) {
  if (!classes.empty()) settle_outputs(config, classes);
  return with_index_names(std::move(classes), config.model.num_classes);
}

}  // namespace trainer
