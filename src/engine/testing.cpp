#include "trainer/engine/testing.h"

#include "trainer/report/results.h"

namespace trainer {

std::optional<Scores> test_model(Classifier& model, const LabelledSamples& data,
                                 const Config& config, Runtime& runtime, const fs::path& file,
                                 const std::function<bool()>& should_stop) {
  const SampleList& list = data.samples;
  if (config.is_video())
    spdlog::info("Testing {} videos in {} segments x {} crops", list.paths.size(),
                 config.video.test_num_segment, config.video.test_num_crop);
  Loader loader = test_loader(config, runtime, list);
  std::vector<Guess> guesses;
  const std::optional<Evaluation> result =
      evaluate(model, loader, config, runtime, should_stop, &guesses);
  if (!result) return std::nullopt;
  if (runtime.group.is_main() && !file.empty())
    write_predictions(file, list.paths, list.labels, guesses, data.classes);
  return result->scores;
}

}  // namespace trainer
