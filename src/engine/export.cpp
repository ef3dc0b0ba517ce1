#include "trainer/engine/export.h"

#include "trainer/checkpoint/safetensors.h"
#include "trainer/core/text.h"
#include "trainer/engine/model_source.h"
#include "trainer/engine/options.h"

namespace trainer {
namespace {

constexpr const char* kMark = "exported_by";

void refuse_to_replace_others(const fs::path& folder) {
  if (!fs::exists(folder / "config.json") && !fs::exists(folder / "model.safetensors")) return;
  const bool ours =
      fs::exists(folder / "config.json") &&
      Json::parse(read_file(folder / "config.json", 1 << 30), nullptr, /*allow_exceptions=*/false)
          .contains(kMark);
  if (!ours)
    throw InputError("{} holds a model that trainer did not export; choose another folder", folder);
}

Json model_card(const Config& config, const Classifier& model, const ClassNames& labels) {
  Json input = preprocessing(config);
  input["num_classes"] = config.model.num_classes;
  // timm builds these for the input size. Without `first_conv`, it leaves a grey model's alone.
  input["fixed_input_size"] = matches_any(architecture(config), {"vit_*", "deit*", "swin*"});
  input["classifier"] = model.heads().size() == 1 ? Json(model.heads()[0]) : Json(model.heads());
  Json card{{"architecture", architecture(config)},
            {"num_classes", config.model.num_classes},
            {"label_names", labels},
            {"pretrained_cfg", input}};
  if (config.model.gp != GlobalPool::kUnset)
    card["model_args"] = {{"global_pool", name_of(config.model.gp)}};
  card[kMark] = "trainer";
  return card;
}

}  // namespace

bool export_model(Config config, const WeightsChoice& choice, const fs::path& folder) {
  refuse_to_replace_others(folder);
  config.device = "cpu";
  config.amp = false;
  const TrainedWeights trained = read_chosen(config, choice);
  const Runtime runtime(config, Launch{});
  // timm has no argument for BatchNorm's epsilon, so the difference goes into the variances.
  const std::optional<double> eps = batch_norm_overrides(config, runtime.group).eps;
  config.bn = {};
  const auto model = load_trained(config, runtime, trained.weights);
  if (eps) model->for_each<BatchNorm>([&](const BatchNorm& norm) { norm.emulate_eps(*eps); });

  std::error_code reported_by_writing;
  fs::create_directories(folder, reported_by_writing);
  write_atomically(
      folder / "config.json",
      model_card(config, *model, output_labels(config, trained.classes)).dump(2) + '\n');
  AtomicFile weights(folder / "model.safetensors");
  write_safetensors(model->state_dict(), [&](std::string_view part) { weights.write(part); });
  weights.commit();
  return !config.model.torchscript.empty() || find_model(architecture(config)).defaults.in_timm;
}

}  // namespace trainer
