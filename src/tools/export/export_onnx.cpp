#include "tools/export/export_onnx.h"

#include <spdlog/spdlog.h>
#include <unistd.h>

#include "core/log.h"
#include "core/outputs.h"
#include "core/processor.h"
#include "core/system.h"
#include "dataset/split/splitting.h"
#include "infer/predictor.h"
#include "onnx/int8.h"
#include "resolve/resolve.h"
#include "runtime/loaders.h"
#include "tools/export/answer_graph.h"
#include "tools/export/decoding.h"
#include "tools/export/proof.h"

namespace trainer {
namespace {

constexpr int64_t kMaxProvedSamples = 1000;
constexpr int64_t kCalibrationSamples = 48;

Json onnx_metadata(const Resolved& resolved, const Predictor& predictor, bool with_preprocessing) {
  const Specs& specs = resolved.specs;
  Json metadata{{"architecture", specs.model.architecture()},
                {"task", specs.task.name},
                {"label_names", specs.task.classes},
                {"preprocessing", specs.model.input.preprocessing()},
                {"preprocessing_in_graph", with_preprocessing}};
  if (!specs.task.titles.empty()) metadata["label_titles"] = specs.task.titles;
  if (!specs.task.thresholds.empty()) metadata["thresholds"] = specs.task.thresholds;
  const Calibration& calibration = predictor.calibration();
  if (calibration.temperature) metadata["temperature"] = *calibration.temperature;
  if (const at::Tensor& offsets = calibration.offsets; offsets.defined())
    metadata["offsets"] = std::vector(offsets.const_data_ptr<double>(),
                                      offsets.const_data_ptr<double>() + offsets.numel());
  if (const std::optional<OperatingPoint>& point = calibration.operating_point)
    metadata["operating_point"] = {{"normal_index", point->normal_class},
                                   {"threshold", point->threshold}};
  metadata["decoding"] = decoding_keys(resolved.record);
  metadata["decoding"].update(
      {{"data_loader.exif_orientation", specs.loader.decode.exif_orientation},
       {"data_loader.shrink_to", specs.loader.decode.shrink_to}});
  if (const Config::Video& video = resolved.record.video; specs.loader.video)
    metadata["video"] = {{"num_frames", specs.model.input.frames},
                         {"sampling_rate", video.sampling_rate},
                         {"sparse_sample", video.sparse_sample}};
  return metadata;
}

SampleList some_of(const Config& config, const WeightsChoice& choice, Split split, int64_t most) {
  const QuietLog quiet;
  SampleList all =
      resolve(config, {.job = Request::Job::kEvaluate, .weights = choice, .split = split})
          .data.test.value_or(SampleList{});
  std::vector<bool> chosen(all.paths.size());
  for (const int64_t sample : evenly_spaced(std::ssize(all.paths), most)) chosen[sample] = true;
  return take_samples(all, chosen);
}

// Weights may be exported far from their data.
SampleList validation_samples(const Config& config, const WeightsChoice& choice) {
  try {
    return some_of(config, choice, Split::kVal, kMaxProvedSamples);
  } catch (const InputError& error) {
    spdlog::warn("the export is tried only on noise, for lack of validation samples: {}",
                 error.what());
    return {};
  }
}

at::Tensor calibration_inputs(const Config& config, const WeightsChoice& choice, LoaderSpec loading,
                              Runtime& runtime) {
  loading.cache = CacheKind::kUnset;
  loading.max_unreadable = 1;
  loading.eval.views = 1;
  try {
    Loader loader = evaluation_loader(loading, runtime,
                                      some_of(config, choice, Split::kTrain, kCalibrationSamples));
    const std::optional<HostBatch> batch =
        loader.stream(evaluation_plans(loader.dataset().size(), {kCalibrationSamples})).next();
    if (!batch || batch->size() < 2) throw InputError("fewer than two are readable");
    return runtime.upload(*batch).images.contiguous();
  } catch (const InputError& error) {
    throw InputError("--int8 needs the training samples: {}", error.what());
  }
}

Json describe_agreement(const Agreement& found, std::string_view metric) {
  const auto percent = [&](int64_t count) {
    return 100.0 * static_cast<double>(count) / static_cast<double>(found.samples);
  };
  Json facts{
      {"samples", found.samples}, {"agreement", percent(found.same)}, {"distance", found.distance}};
  spdlog::info(
      "In ONNX Runtime it answers as predict does for {} of {} samples, and its outputs are "
      "{:.2g}% off",
      found.same, found.samples, 100 * found.distance);
  for (const auto& [name, same] : found.same_flags) {
    facts[name + "_agreement"] = percent(same);
    spdlog::info("  `{}` is the same for {}", name, same);
  }
  if (std::isnan(found.score)) return facts;
  facts.update(
      {{"metric", metric}, {"score", found.score}, {"predict_score", found.expected_score}});
  const ScoreKind kind = kind_of_score(metric);
  spdlog::info("  Its {0} is {1:.4g}{2}, and predict's {3:.4g}{2}", kind.title, found.score,
               kind.percent ? "%" : "", found.expected_score);
  return facts;
}

// Near ties may fall either way, so it is the outputs that must be close.
void require_agreement(const Agreement& found, bool int8) {
  const double most = int8 ? 0.25 : 0.05;
  const auto is_rare = [&](const auto& entry) {
    return found.samples - entry.second <= 2 + found.samples / 10;
  };
  if (found.distance <= most && std::ranges::all_of(found.same_flags, is_rare)) return;
  throw Error("the ONNX file does not answer as predict does, so none was written{}",
              int8 ? "; try without --int8" : "");
}

// A file is written here first, so that one which fails replaces nothing.
class Staging {
 public:
  explicit Staging(const fs::path& folder)
      : folder_(folder / fmt::format(".export-{}.tmp", getpid())) {
    std::error_code reported_by_writing;
    fs::create_directories(folder_, reported_by_writing);
  }
  Staging(const Staging&) = delete;
  Staging& operator=(const Staging&) = delete;
  ~Staging() {
    std::error_code ignored;
    fs::remove_all(folder_, ignored);
  }

  fs::path staged(const fs::path& file) const { return folder_ / file.filename(); }

  int64_t bytes() const {
    int64_t sum = 0;
    for (const fs::directory_entry& entry : fs::directory_iterator(folder_))
      sum += static_cast<int64_t>(entry.file_size());
    return sum;
  }

  void publish(const fs::path& file, const fs::path& facts_file, const Json& facts) const {
    AtomicFile model(file);
    AtomicFile report(facts_file);
    model.write(read_file(staged(file), SIZE_MAX));
    report.write(facts.dump(2) + '\n');
    const fs::path data_file = file.string() + ".data";
    if (!fs::exists(staged(data_file))) return model.commit_with({&report});
    if (!fs::exists(file)) require_replaceable(data_file, "");  // it is ours only beside our model
    AtomicFile data(data_file);
    data.write(read_file(staged(data_file), SIZE_MAX));
    model.commit_with({&data, &report});
  }

 private:
  fs::path folder_;
};

}  // namespace

fs::path export_onnx(const Config& config, const WeightsChoice& choice, const fs::path& folder,
                     OnnxOptions options) {
  fs::path file = result_file(folder, "model.onnx");
  const Resolved resolved = resolve(config, {.job = Request::Job::kPredict, .weights = choice});
  const Specs& specs = resolved.specs;
  ComputeSpec compute = specs.compute;
  // The proof is against predict in its own precision, if this processor has that.
  compute.amp = compute.amp && compute.amp_dtype != AmpDtype::kFloat16 && processor().has_bfloat16;
  compute.device = "cpu";
  Runtime runtime(compute, specs.model.input, Launch{});
  const Predictor predictor(specs.model, specs.task, resolved.trained, runtime);
  require_finite(predictor.model().state_dict(), resolved.trained.weights.file);
  if (specs.loader.eval.views > 1)
    spdlog::warn("the graph scores one view, where predict averages augmentation.tta");

  onnx::Graph graph;
  const ModelEnds ends = write_answers(graph, specs, predictor, options.with_preprocessing);
  const auto model_alone = [&](int threads) {
    return onnx::Session::of_bytes(graph.part(ends.images, {ends.logits}), threads);
  };
  Json facts{{"format", "onnx"}, {"int8", options.int8}};
  if (options.int8) {
    const at::Tensor inputs = calibration_inputs(config, choice, specs.loader, runtime);
    const onnx::Session in_float = model_alone(1);
    const auto [quantised, all] =
        onnx::make_int8(graph, ends.images, ends.logits, inputs,
                        find_task(specs.task.name).labels == LabelKind::kClass);
    const double speed = model_alone(1).speed_over(in_float, inputs.slice(0, 0, 1));
    facts.update({{"layers", all}, {"int8_layers", quantised}, {"speed_over_float", speed}});
    spdlog::info("{} of {} layers are in int8, and the model is {:.2f} times as fast as in float",
                 quantised, all, speed);
    if (speed < 1.1) spdlog::warn("int8 is no faster for this model on this processor");
  }

  const Staging staging(folder);
  graph.write(staging.staged(file), onnx_metadata(resolved, predictor, options.with_preprocessing));
  facts["bytes"] = staging.bytes();
  if (onnx::can_run()) {
    SampleList samples = validation_samples(config, choice);
    // Clips and noise are no pictures, and enter after the preprocessing.
    const bool takes_pictures =
        options.with_preprocessing && !specs.loader.video && !samples.paths.empty();
    const bool is_whole = takes_pictures || !options.with_preprocessing;
    const auto open = [&](int threads) {
      return is_whole ? onnx::Session::of_file(staging.staged(file), threads)
                      : model_alone(threads);
    };
    Proof proof(specs, predictor, runtime, std::move(samples));
    const Agreement found = proof.compare(
        {open(usable_cores()), takes_pictures, is_whole ? "logits" : ends.logits.name});
    facts.update(describe_agreement(found, name_of(specs.run.metric)));
    require_agreement(found, options.int8);
    const double milliseconds = open(1).milliseconds(proof.example(takes_pictures));
    facts["milliseconds"] = milliseconds;
    spdlog::info("  It takes {:.3g} ms a sample on one thread, and has {:.3g} MB", milliseconds,
                 facts["bytes"].get<double>() / 1e6);
  } else {
    spdlog::warn("this build has no ONNX Runtime, so the file has not been run");
  }
  staging.publish(file, result_file(folder, "export.json"), facts);
  return file;
}

}  // namespace trainer
