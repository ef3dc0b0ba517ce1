#include "infer/inference.h"

#include <spdlog/spdlog.h>

#include <numeric>

#include "infer/embedding.h"
#include "infer/testing.h"
#include "models/layers/fusion.h"
#include "report/embeddings.h"
#include "setup/loaders.h"
#include "setup/model.h"

namespace trainer {
namespace {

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

}  // namespace

Scores evaluate_trained(const Config& config, const Request& request, const Launch& launch,
                        const fs::path& predictions) {
  const auto [specs, resolved, data, trained] = resolve(config, request);
  Runtime runtime(specs.compute, specs.model.input, launch);
  const auto model = load_trained(specs.model, specs.task, trained, runtime);
  const fs::path file = predictions.empty() && specs.loader.video
                            ? specs.run.folder / "eval-predictions.csv"
                            : predictions;
  const Evaluator evaluator{runtime, specs.loader, specs.run.metric};
  return test_model(*model, *make_task(specs.task), data.test.value_or(SampleList{}), evaluator,
                    runtime, file)
      .value_or(Evaluation{})
      .scores;
}

int64_t predict_files(const Config& config, const WeightsChoice& choice,
                      const std::vector<std::string>& paths, const Predicted& report) {
  const auto [specs, resolved, data, trained] =
      resolve(config, {.job = Request::Job::kPredict, .weights = choice});
  Runtime runtime(specs.compute, specs.model.input, Launch{});
  const auto model = load_trained(specs.model, specs.task, trained, runtime);
  const auto task = make_task(specs.task);
  LoaderSpec loading = specs.loader;
  loading.max_unreadable = 1;
  Loader loader = test_loader(loading, runtime,
                              list_files(paths, loading.video ? Media::kVideos : Media::kImages));
  Loader::Stream stream = loader.stream(
      evaluation_plans(loader.dataset().size(), {evaluation_batch(loading, loader.dataset())}));
  InferenceWeights packed;
  const InferenceWeights::InUse in_use(packed);
  int64_t unreadable = 0;
  while (const std::optional<HostBatch> batch = stream.next()) {
    unreadable += std::ssize(batch->unreadable);
    if (batch->size() == 0) continue;
    const at::Tensor outputs =
        unscale(
            run_model(*model, *task, runtime.upload(*batch, runtime.input_dtype), runtime).cpu(),
            specs.task.scale)
            .contiguous();
    if (!outputs.isfinite().all().item<bool>())
      throw Error("the weights in {} give logits that are not finite", trained.weights.file);
    for (int64_t row = 0; row < batch->size(); ++row)
      report(loader.dataset().name(batch->plan.indices[row]), Scored::row<double>(outputs, row),
             *task);
  }
  return unreadable;
}

int64_t embed_files(const Config& config, const WeightsChoice& choice,
                    const std::vector<std::string>& paths, const Launch& launch,
                    const fs::path& folder) {
  const auto [specs, resolved, data, trained] =
      resolve(config, {.job = Request::Job::kEmbed, .weights = choice});
  LoaderSpec loading = specs.loader;
  loading.max_unreadable = 1;
  SampleList files = list_files(paths, loading.video ? Media::kVideos : Media::kImages);
  std::vector<int64_t> all(files.paths.size());
  std::iota(all.begin(), all.end(), 0);
  Runtime runtime(specs.compute, specs.model.input, launch);
  const auto model = load_backbone(specs.model, trained.weights, runtime);
  const Backbone backbone(*model);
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
  spdlog::info("Wrote {} rows of {} features to {}", rows, backbone.width(),
               folder / "embeddings.npy");
  return std::ssize(all) - rows;
}

}  // namespace trainer
