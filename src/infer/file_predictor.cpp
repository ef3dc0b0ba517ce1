#include "infer/file_predictor.h"

#include <spdlog/spdlog.h>

#include "core/archives/archive.h"
#include "core/outputs.h"
#include "core/text.h"
#include "dataset/sources/image_folder.h"
#include "dataset/sources/walk.h"
#include "infer/heat_map.h"
#include "resolve/translate.h"
#include "runtime/loaders.h"
#include "task/guesses.h"

namespace trainer {
namespace {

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

constexpr size_t kPicturesToLabel = 500;

// An unreadable sample has no proposal.
void write_labelling_page(const fs::path& file, const Dataset& dataset,
                          std::span<const int64_t> samples,
                          const std::map<int64_t, std::optional<std::string>>& proposals,
                          const Labelling& labelling) {
  Json pictures = Json::array();
  for (const int64_t sample : samples) {
    const std::optional<std::string>& label = proposals.at(sample);
    if (!label) continue;
    pictures.push_back(
        {{"path", to_valid_utf8(fs::absolute(dataset.name(sample)).lexically_normal().native())},
         {"label", *label},
         {"jpeg", thumbnail([&](int64_t i) { return first_view(dataset, i); }, sample)}});
  }
  write_page(
      file, "src/report/unlabelled.js",
      {{"pictures", pictures}, {"total", dataset.size()}, {"labelling", labelling.describe()}});
  spdlog::info("{} to label: {}", counted(std::ssize(pictures), "picture"), file);
}

ComputeSpec for_predicting(ComputeSpec compute, bool draws_heat_maps) {
  compute.forward_only = !draws_heat_maps;
  return compute;
}

}  // namespace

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

FilePredictor::FilePredictor(const Config& config, const WeightsChoice& choice, fs::path heat_maps)
    : resolved_(resolve(config, {.job = Request::Job::kPredict, .weights = choice})),
      loading_(resolved_.specs.loader),
      runtime_(for_predicting(resolved_.specs.compute, !heat_maps.empty()),
               resolved_.specs.model.input, Launch{}),
      predictor_(resolved_.specs.model, resolved_.specs.task, resolved_.trained, runtime_),
      heat_maps_(std::move(heat_maps)) {
  loading_.max_unreadable = 1;
  require_operating_point(resolved_.specs, predictor_.calibration());
}

std::vector<Unreadable> FilePredictor::predict(SampleList files, const Report& report,
                                               const fs::path& page) {
  if (!page.empty()) require_replaceable(page, "report.html");
  // A draw by lot has taught more than the least sure and most varied pictures did.
  std::vector<int64_t> drawn = page.empty()
                                   ? std::vector<int64_t>{}
                                   : Rng(0, Purpose::kOrder).permutation(std::ssize(files.paths));
  drawn.resize(std::min(drawn.size(), kPicturesToLabel));
  std::map<int64_t, std::optional<std::string>> proposals;
  for (const int64_t sample : drawn) proposals[sample];
  Loader loader = test_loader(loading_, runtime_, std::move(files));
  std::vector<Unreadable> unreadable =
      predictor_.predict(loader, [&](const HostBatch& batch, const Predictions& predictions) {
        const auto& [logits, outputs, confidence, unknown, flagged] = predictions;
        const std::vector<Image> maps =
            heat_maps_.empty()
                ? std::vector<Image>()
                : draw_heat_maps(predictor_.model(), task(), batch, logits, runtime_);
        for (int64_t row = 0; row < batch.size(); ++row) {
          const std::string path = loader.dataset().name(batch.plan.indices[row]);
          Json more = Json::object();
          if (confidence.defined()) more["confidence"] = confidence[row].item<double>();
          if (unknown.defined()) more["unknown"] = unknown[row].item<bool>();
          if (!maps.empty())
            more["heatmap"] = to_valid_utf8(save_heat_map(path, maps[row]).string());
          if (flagged.defined()) more["flagged"] = flagged[row].item<bool>();
          if (const auto wanted = proposals.find(batch.plan.indices[row]);
              wanted != proposals.end())
            wanted->second = predicted_label(task(), Scored::row<double>(outputs, row));
          report({path, Scored::row<double>(outputs, row), std::move(more)});
        }
      });
  if (!page.empty())
    write_labelling_page(page, loader.dataset(), drawn, proposals,
                         labelling_of(resolved_.record, task().spec().classes));
  return unreadable;
}

fs::path FilePredictor::save_heat_map(const fs::path& source, const Image& map) {
  fs::create_directories(heat_maps_);
  const std::string stem = source.stem();
  fs::path file;
  do {
    const int number = ++heat_map_names_[stem];
    file = heat_maps_ /
           fmt::format("{}{}.heat.jpg", stem, number > 1 ? fmt::format("-{}", number) : "");
  } while (fs::exists(file));
  save_image(file, map);
  return file;
}

}  // namespace trainer
