#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "trainer/config/choices.h"
#include "trainer/media/resize.h"
#include "trainer/models/classifier.h"

namespace trainer {

struct ZenOptions {
  std::string structure{};
  bool squeeze_excite = false;
  bool batch_norm = true;
  bool shortcuts = true;
};

struct NesOptions {
  bool squeeze_excite = false;
  bool grouped_gate = false;
  bool sampling = false;
  double up_sampling_ratio = 0.5;
  bool shortcut_coefficients = false;
  FcCompress head = FcCompress::kFull;
};

struct VideoModelOptions {
  int frames = 16;
  int tubelet = 2;
  double attention_drop = 0;
};

struct ModelOptions {
  int64_t num_classes = 1000;
  int64_t channels = 3;
  /// The input size matters only to models with position embeddings.
  Size input{224, 224};
  /// kUnset picks the model's default pool.
  GlobalPool pool = GlobalPool::kUnset;
  double drop = 0;
  double drop_path = 0;
  double drop_block = 0;
  ZenOptions zen{};
  NesOptions nes{};
  VideoModelOptions video{};
  /// Architecture arguments as name=value. Abilities::arguments lists the valid names.
  std::vector<std::string> arguments{};
};

/// A model's default weights in timm, and the input that they expect.
struct ModelDefaults {
  /// timm's tag for the pretrained weights; empty if there are none.
  std::string tag{};
  int size = 224;
  double crop_pct = 0.875;
  Interpolation interpolation = Interpolation::kBicubic;
  CropMode crop_mode = CropMode::kCenter;
  std::vector<double> mean{0.485, 0.456, 0.406};
  std::vector<double> std{0.229, 0.224, 0.225};

  /// The frames in a clip; 0 for an image model.
  int frames = 0;
  /// Whether timm has an architecture of this name.
  bool in_timm = true;

  /// Returns a copy whose mean and std scale pixels to [-1, 1].
  ModelDefaults centered() const;
};

/// The options that a family supports beyond those that all models take.
struct Abilities {
  /// The supported global pools, of which the first is the default.
  std::vector<GlobalPool> pools{GlobalPool::kAvg, GlobalPool::kMax, GlobalPool::kAvgMax,
                                GlobalPool::kCatAvgMax};
  bool drop_block = false;
  bool zen_options = false;
  bool nes_options = false;
  std::vector<std::string> arguments{};
};

struct ModelEntry {
  std::string name;
  ModelDefaults defaults;
  Abilities abilities;
  /// Builds the model with undefined weights: initialize() or load them. Throws InputError.
  std::function<std::shared_ptr<Classifier>(const ModelOptions&)> build;
};

/// Adds a model of your own, before any is looked up. Throws Error if the name is taken.
void register_model(ModelEntry entry);

/// Returns the registered models, in natural order of their names.
const std::vector<ModelEntry>& all_models();
/// Throws InputError for an unknown name, and suggests the nearest one.
const ModelEntry& find_model(const std::string& name);

}  // namespace trainer
