#pragma once

#include "loader/spec.h"
#include "loss/spec.h"
#include "models/spec.h"
#include "optim/gradients.h"
#include "optim/optimizer.h"
#include "optim/schedule.h"
#include "runtime/spec.h"
#include "task/spec.h"

// The specs of training, and the set of all specs. Each lower part declares its own in its spec.h.
namespace trainer {

/// The loss on a teacher's maps.
struct MapLossSpec {
  /// 0 is off.
  double weight = 0;
  int first_stride = 0;
  bool normalizes = false;
  bool rectifies = false;
  /// 0 is off.
  double clip = 0;
};

struct TeacherSpec {
  ModelSpec model;
  TaskSpec task;
  /// The teacher's weight file; empty for a script that brings its own weights.
  fs::path file;
  int chunks;
  /// The index of the teacher's output for each of the student's; empty if they already match.
  std::vector<int64_t> outputs{};
  /// Set if its outputs are kept: how it sees a plain picture.
  std::optional<EvalTransform> own_view{};
  /// Describes all that the student's keyed views depend on, besides their pictures.
  std::string augmentation{};
  fs::path unlabelled{};
  MapLossSpec maps{};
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
  double head_lr_scale;
  /// Whether augmentation only flips pictures, so that the same inputs come again.
  bool has_few_views;
  ClipOptions clip;
  /// If set, gradients are cast to this dtype for the all-reduce.
  std::optional<at::ScalarType> allreduce_dtype;
  std::optional<double> ema_decay;
  bool ema_on_host;
  bool keeps_swa;
  bool cuda_graph;
  /// The key that rules a CUDA graph out, if any. On several ranks, syncs_batch_norm does too.
  std::optional<std::string> graph_obstacle;
  bool syncs_batch_norm;
  std::optional<TeacherSpec> teacher;

  /// The schedule's rates are for a global batch of `rates_batch`. If that is 0, they never scale.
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
  /// If set, a test split that cannot be read fails the run.
  bool needs_test;
  int early_stop_epochs;
  int max_skipped_updates;
  bool averages_statistics;
  /// The first epoch of stochastic weight averaging; unset if that is off.
  std::optional<int> swa_start;
  int swa_interval;
  Probe probe;
  /// The probe's score, in percent, from which on the run ends with it. 0 is off.
  double enough;
  bool blends;
  /// Empty if the run picks no operating point.
  std::string normal_class;
  double max_miss_rate;
  /// The files that no result may replace.
  std::vector<fs::path> inputs;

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
