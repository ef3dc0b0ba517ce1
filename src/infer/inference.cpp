#include "infer/inference.h"

#include <spdlog/spdlog.h>

#include <numeric>

#include "config/inputs.h"
#include "core/archives/archive.h"
#include "core/outputs.h"
#include "core/text.h"
#include "dataset/sources/image_folder.h"
#include "dataset/sources/walk.h"
#include "infer/embedding.h"
#include "infer/heat_map.h"
#include "infer/predictor.h"
#include "infer/testing.h"
#include "report/embeddings.h"
#include "runtime/loaders.h"
#include "task/guesses.h"

namespace trainer {
namespace {

SampleList list_files(const std::vector<std::string>& paths, const LoaderSpec& loading,
                      const Config& config) {
  const Media media = loading.video ? Media::kVideos : Media::kImages;
  // The patterns are for the data's own folder, unless the user gives them now.
  const bool is_told = config.set_on_command_line("data_loader.ignore");
  SampleList list;
  for (const std::string& path : paths) {
    if (!holds_files(path)) {
      list.paths.push_back(path);
      continue;
    }
    const fs::path folder = real_path(path);
    Ignored ignored{config.data_loader.data_path, config.data_loader.ignore};
    if (!holds_files(ignored.root) ||
        !is_within(folder.native(), real_path(ignored.root).native())) {
      ignored = is_told ? Ignored{folder, ignored.patterns} : Ignored{};
    } else {
      ignored.root = real_path(ignored.root);
    }
    const std::vector<std::string> found = find_files(folder, media, ignored);
    if (found.empty())
      throw InputError("{} holds no {}", path, media == Media::kImages ? "images" : "videos");
    for (const std::string& name : found) list.paths.push_back(fs::path(path) / name);
  }
  list.labels.resize(list.paths.size());
  return list;
}

// A threshold for another promise would be wrong in silence. Weights without any give no `flagged`.
void require_operating_point(const Specs& specs, const Calibration& calibration) {
  const RunSpec& run = specs.run;
  const std::optional<OperatingPoint>& point = calibration.operating_point;
  if (run.normal_class.empty()) return;
  constexpr const char* kRemedy =
      "The training command chooses one for the best model, without training it again";
  if (!point) {
    spdlog::warn("{}: these weights have no threshold. {}", run.origins.locate("eval.normal_class"),
                 kRemedy);
  } else if (class_name(specs.task.classes, point->normal_class) != run.normal_class ||
             (run.max_miss_rate > 0 && run.max_miss_rate != point->max_miss_rate)) {
    run.origins.refuse(
        "eval.normal_class",
        "the threshold of these weights is for the class '{}' and an eval.max_miss_rate of {}. {}",
        class_name(specs.task.classes, point->normal_class), point->max_miss_rate, kRemedy);
  }
}

// Names each heat map after its file, and replaces none that is there, as the folder may hold
// anything.
class HeatMapFolder {
 public:
  explicit HeatMapFolder(fs::path folder) : folder_(std::move(folder)) {}

  fs::path save(const fs::path& source, const Image& map) {
    fs::create_directories(folder_);
    const std::string stem = source.stem();
    fs::path file;
    do {
      const int number = ++taken_[stem];
      file = folder_ /
             fmt::format("{}{}.heat.jpg", stem, number > 1 ? fmt::format("-{}", number) : "");
    } while (fs::exists(file));
    save_image(file, map);
    return file;
  }

 private:
  fs::path folder_;
  std::map<std::string, int> taken_;
};

}  // namespace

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

int64_t predict_files(const Config& config, const WeightsChoice& choice,
                      const std::vector<std::string>& paths,
                      const std::function<void(const FilePrediction&)>& report,
                      const fs::path& heat_maps) {
  const Resolved resolved = resolve(config, {.job = Request::Job::kPredict, .weights = choice});
  const Specs& specs = resolved.specs;

  ComputeSpec compute = specs.compute;
  compute.forward_only = heat_maps.empty();
  Runtime runtime(compute, specs.model.input, Launch{});
  const Predictor predictor(specs.model, specs.task, resolved.trained, runtime);
  require_operating_point(specs, predictor.calibration());
  HeatMapFolder drawings(heat_maps);
  LoaderSpec loading = specs.loader;
  loading.max_unreadable = 1;
  Loader loader = test_loader(loading, runtime, list_files(paths, loading, config));
  return predictor.predict(loader, [&](const HostBatch& batch, const Predictions& predictions) {
    const auto& [logits, outputs, confidence, unknown, flagged] = predictions;
    const std::vector<Image> maps =
        heat_maps.empty()
            ? std::vector<Image>()
            : draw_heat_maps(predictor.model(), predictor.task(), batch, logits, runtime);
    for (int64_t row = 0; row < batch.size(); ++row) {
      const std::string path = loader.dataset().name(batch.plan.indices[row]);
      Json more = Json::object();
      if (confidence.defined()) more["confidence"] = confidence[row].item<double>();
      if (unknown.defined()) more["unknown"] = unknown[row].item<bool>();
      if (!maps.empty()) more["heatmap"] = to_valid_utf8(drawings.save(path, maps[row]).string());
      if (flagged.defined()) more["flagged"] = flagged[row].item<bool>();
      report({path, Scored::row<double>(outputs, row), predictor.task(), std::move(more)});
    }
  });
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
  spdlog::info("Wrote {} rows of {} features to {}", rows, backbone.width(), writer->file());
  return std::ssize(all) - rows;
}

}  // namespace trainer
