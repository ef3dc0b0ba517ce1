#pragma once

#include "config/origins.h"
#include "data/label_table.h"
#include "loss/spec.h"
#include "task/spec.h"
#include "trainer/data/collate.h"
#include "trainer/data/video_dataset.h"
#include "trainer/models/adapt.h"
#include "trainer/models/registry.h"
#include "trainer/optim/gradients.h"
#include "trainer/optim/optimizer.h"
#include "trainer/optim/schedule.h"

// What each component is told, in its own terms. resolve() makes these from a config.
namespace trainer {

struct ComputeSpec {
  Origins origins;
  std::string device;
  bool amp;
  AmpDtype amp_dtype;
  bool tf32;
  Toggle channels_last;
  bool fast_kernels;
  bool cuda_graph;
  bool deterministic;
  /// 0: by the cores.
  int threads;
  int workers;
  /// About how many views make a batch of evaluation. 0: by the device and the input.
  int evaluation_views;
  double timeout_seconds;
  /// The ranks never talk.
  bool independent;
  /// A teacher or a script may compute with the images before any layer would round them.
  bool needs_float_input;
  /// A script may do work on the host, which a graph would miss.
  bool is_scripted;
  /// Nothing is differentiated, so only forward passes are checked, and none is timed.
  bool forward_only = false;
  /// A GPU's fast paths are timed with this optimizer, and the choices kept in this folder.
  std::string optimizer;
  fs::path folder;
  /// Whether each path that has been timed was the faster.
  Json timed_paths = Json::object();

  /// Once amp_dtype is no longer auto.
  std::optional<at::ScalarType> autocast_type() const;
};

/// How pixels become a model's input. What is zero, empty or unset is yet to come from the
/// weights' card or the model.
struct InputSpec {
  int channels = 0;
  Size size{};
  /// 0 for images.
  int frames = 0;
  double crop_pct = 0;
  CropMode crop_mode = CropMode::kUnset;
  EvalInterpolation interpolation = EvalInterpolation::kUnset;
  std::vector<double> mean{};
  std::vector<double> std{};

  /// Without the batch.
  std::vector<int64_t> shape() const;
  Normalization normalization() const;
  /// Under the names of timm's pretrained_cfg.
  Json preprocessing() const;
};

/// Where a model's first weights are, and how they are fitted to it.
struct WeightsSpec {
  /// Unset: only if the model is named on the hub.
  std::optional<bool> pretrained{};
  fs::path pretrained_path{};
  fs::path initial_checkpoint{};
  std::string model_key{};
  fs::path label_map{};
  AdaptOptions adapt{};
};

struct ModelSpec {
  Origins origins{};
  /// Perhaps with the tag of its weights. Empty while the card or the other keys may still tell.
  std::string name{};
  fs::path script{};
  /// But for what `input` says. No classes: as many as the data or the weights have.
  ModelOptions options{.num_classes = 0};
  InputSpec input{};
  WeightsSpec weights{};

  BatchNormOverrides batch_norm{};
  bool syncs_batch_norm = false;
  /// 0: BatchNorm is not split.
  int batch_norm_splits = 0;
  bool checkpointing = false;
  int64_t seed = 0;
  WeightInit init = WeightInit::kUnset;
  /// Negative: the model's own.
  double head_scale = -1;
  double head_bias = 0;
  /// Before the patterns below, which may thaw them.
  bool freezes_batch_norms = false;
  std::vector<std::string> frozen{};
  /// The size that progressive resizing starts with, if it is on.
  std::optional<Size> first_size{};

  /// The name without its tag.
  std::string architecture() const { return name.substr(0, name.find('.')); }
  ModelOptions build_options() const;
};

/// Where the files and their labels are.
struct DataSpec {
  Origins origins;
  fs::path root;
  /// Where the files of a table are looked for.
  fs::path search_root;
  fs::path label_file;
  fs::path class_map;
  bool mapped_only;
  /// Also has the medium, the kind of label, and the splits' names.
  TableFormat table;
  /// Which of those names were given, and so must be found.
  std::array<bool, 3> named;
  double holdout;
  int folds;
  int fold;
  /// The least number of classes in a video list.
  int listed_classes;
  bool final_test;
  fs::path exclude;

  bool is_video() const { return table.media == Media::kVideos; }
  /// Videos have plain lists of their own, unless a key asks for more than those have.
  bool has_video_lists() const {
    return is_video() && table.kind == LabelKind::kClass && table.path_column.empty() &&
           table.label_columns.empty() && table.group_column.empty() && !table.divides_rows() &&
           table.class_from == ClassFrom::kUnset;
  }
};

/// Training images that grow with the epochs.
struct Progression {
  /// 0: they do not.
  int first_height;
  double epochs;

  Size size_at(int epoch, Size full) const;
};

/// How files become batches.
struct LoaderSpec {
  DecodeOptions decode;
  TrainTransform train;
  EvalTransform eval;
  bool augments;
  /// Set for videos.
  std::optional<VideoOptions> video;
  int clips_per_decode;
  int test_segments;
  int test_crops;
  /// Of training, on a CPU.
  CollateOptions collate;
  int repeats;
  bool balanced;
  Progression progression;
  double max_unreadable;
  CacheKind cache;
  int64_t cache_bytes;
  fs::path cache_folder;
};

struct TeacherSpec {
  ModelSpec model;
  TaskSpec task;
  /// Empty for a script that brings its own weights.
  fs::path file;
  int chunks;
  /// The teacher's output for each of the student's. Empty: the same.
  std::vector<int64_t> outputs{};
};

/// One update, and how its rates change over the run.
struct SolverSpec {
  Origins origins;
  int64_t seed;
  int batch_size;
  /// batch_size must be a multiple of this.
  int batch_unit;
  int accumulation;
  LossSpec loss;
  OptimizerOptions optimizer;
  double layer_decay;
  ClipOptions clip;
  /// What gradients travel between ranks as, if not as themselves.
  std::optional<at::ScalarType> wire_dtype;
  std::optional<double> ema_decay;
  bool ema_on_host;
  bool keeps_swa;
  bool cuda_graph;
  /// The key that rules a graph out, if any; and one that does so on several ranks.
  std::optional<std::string> graph_obstacle;
  bool syncs_batch_norm;
  std::optional<TeacherSpec> teacher;

  /// Its rates are for a global batch of `rates_batch`, or for any if that is 0.
  Schedule schedule;
  int rates_batch;
  bool scales_by_root;
  bool scales_floors;

  Schedule schedule_for(int64_t global_batch, int64_t updates_per_epoch) const;
  OptimizerOptions optimizer_for(const Classifier& model) const;
  std::optional<std::string> recording_obstacle(int ranks) const;
};

/// What the loop does around the updates. An interval of 0 is off.
struct RunSpec {
  Origins origins;
  fs::path folder;
  std::string logger_name;
  int log_interval;
  bool saves_images;
  int recovery_epochs;
  int recovery_updates;
  double recovery_minutes;
  int kept_best;
  int kept_interval;
  EvalMetric metric;
  bool scores_each_epoch;
  /// A test split that cannot be read fails the run.
  bool needs_test;
  int early_stop_epochs;
  int max_skipped_updates;
  bool averages_statistics;
  /// Unset without stochastic weight averaging.
  std::optional<int> swa_start;
  int swa_interval;
  Probe probe;

  /// A probe is epoch 0, and the schedule starts after it.
  int probe_epochs() const { return probe == Probe::kUnset ? 0 : 1; }
  bool is_swa_epoch(int epoch) const;
};

struct Specs {
  ComputeSpec compute;
  ModelSpec model;
  TaskSpec task;
  LoaderSpec loader;
  SolverSpec solver;
  RunSpec run;
};

}  // namespace trainer
