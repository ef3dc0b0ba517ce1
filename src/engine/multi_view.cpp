#include "trainer/engine/multi_view.h"

#include "trainer/report/results.h"

namespace trainer {

std::optional<Scores> test_videos(Classifier& model, const LabelledSamples& videos,
                                  const Config& config, Runtime& runtime, const fs::path& file,
                                  const std::function<bool()>& should_stop) {
  const SampleList& list = videos.samples;
  spdlog::info("Testing {} videos in {} segments x {} crops", list.paths.size(),
               config.video.test_num_segment, config.video.test_num_crop);
  Loader loader = test_loader(config, runtime, list);
  std::vector<Guess> guesses;
  const std::optional<Evaluation> result =
      evaluate(model, loader, config, runtime, should_stop, &guesses);
  if (!result) return std::nullopt;
  if (runtime.group.is_main()) write_predictions(file, list.paths, list.labels, guesses);
  return result->scores;
}

}  // namespace trainer
