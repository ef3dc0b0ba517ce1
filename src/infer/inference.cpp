#include "infer/inference.h"

#include <spdlog/spdlog.h>

#include <numeric>

#include "config/inputs.h"
#include "core/outputs.h"
#include "core/text.h"
#include "infer/embedding.h"
#include "infer/file_predictor.h"
#include "infer/predictor.h"
#include "infer/testing.h"
#include "report/embeddings.h"
#include "runtime/loaders.h"

namespace trainer {
Scores evaluate_trained(const Config& config, const Request& request, const Launch& launch,
                        const fs::path& predictions) {
  std::vector<fs::path> inputs = input_files(config);
  inputs.push_back(request.data);
  if (!predictions.empty() && launch.rank == 0)
    require_replaceable(predictions, "predictions.csv", inputs);
  const auto [specs, record, data, trained] = resolve(config, request);
  Runtime runtime(specs.compute, specs.model.input, launch);
  const Predictor predictor(specs.model, specs.task, trained, runtime);
  const fs::path file =
      predictions.empty() && specs.loader.video
          ? result_file(specs.run.folder, "eval-predictions.csv", inputs, "predictions.csv")
          : predictions;
  const fs::path views =
      specs.loader.video
          ? result_file(file.parent_path(),
                        (predictions.empty() ? "eval" : file.stem().string()) + "-views.csv",
                        inputs, "views.csv")
          : fs::path();
  const Evaluator evaluator{.runtime = runtime,
                            .loading = specs.loader,
                            .metric = specs.run.metric,
                            .calibration = predictor.calibration()};
  return test_model(predictor.model(), predictor.task(), data.test.value_or(SampleList{}),
                    evaluator, runtime, file, views)
      .value_or(Evaluation{})
      .scores;
}

int64_t embed_files(const Config& config, const WeightsChoice& choice,
                    const std::vector<std::string>& paths, const Launch& launch,
                    const fs::path& folder) {
  const auto [specs, record, data, trained] =
      resolve(config, {.job = Request::Job::kEmbed, .weights = choice});
  LoaderSpec loading = specs.loader;
  loading.max_unreadable = 1;
  SampleList files = list_files(paths, loading, config);
  for (const std::string& path : paths) {
    if (std::error_code error;
        !fs::exists(path, error) && fs::exists(result_file(folder, "embeddings.npy")))
      throw InputError("there is no {}, so the embeddings in {} stay as they are", path, folder);
  }
  std::vector<int64_t> all(files.paths.size());
  std::iota(all.begin(), all.end(), 0);
  Runtime runtime(specs.compute, specs.model.input, launch);
  const Predictor predictor(specs.model, specs.task, trained, runtime, Head::kMayBeNew);
  const Backbone backbone = Backbone(predictor.model()).plain();
  Loader loader = test_loader(loading, runtime, std::move(files));
  std::optional<EmbeddingWriter> writer;
  if (runtime.group.is_main()) writer.emplace(folder, backbone.width());
  embed_samples(backbone, loader, all, {runtime, loading, specs.run.metric},
                [&](std::span<const int64_t> samples, const at::Tensor& features) {
                  for (int64_t row = 0; writer && row < std::ssize(samples); ++row)
                    writer->add(loader.dataset().name(samples[row]),
                                Scored::row<float>(features, row));
                });
  if (!writer) return 0;
  const int64_t rows = writer->finish();
  spdlog::info("Wrote {} of {} features to {}", counted(rows, "row"), backbone.width(),
               writer->file());
  return std::ssize(all) - rows;
}

}  // namespace trainer
