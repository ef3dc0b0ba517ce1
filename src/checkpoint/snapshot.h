#pragma once

#include <optional>

#include "checkpoint/pth.h"
#include "checkpoint/run_state.h"
#include "core/error.h"
#include "core/files.h"
#include "trainer/device/state_dict.h"

namespace trainer {

inline constexpr int kSnapshotFormat = 4;

/// The content of a snapshot, or as much of it as a weight file from Python has.
struct Snapshot {
  /// False for a file from elsewhere, which yields only the weights, their average, the epoch
  /// and, as state.config["model.name"], its `arch`.
  bool from_trainer = true;
  RunState state;
  StateDict weights;
  StateDict ema;
  StateDict optimizer;
  StateDict scaler;
  /// Between evaluations, each rank has running statistics of its own: a row per rank.
  StateDict rank_statistics;
  /// Stochastic weight averaging's weights so far, and "n_averaged".
  StateDict swa{};
  /// The calibration of a finished run's best model, fitted for the weights that scored better.
  StateDict calibration{};

  /// Whether the average scored better than the model when last evaluated; in a file from
  /// elsewhere, whether there is one.
  bool prefers_ema() const;
};

/// The file is whole, but a later release wrote it.
class NewerFormatError : public InputError {
 public:
  using InputError::InputError;
};

void write_snapshot(const Snapshot& snapshot, const ByteSink& sink);

/// Parses a snapshot, safetensors, a bare state dict or another program's checkpoint. `model_key`,
/// such as "model|module", names the entries that may hold the weights. Throws InputError.
Snapshot parse_snapshot(std::string_view bytes, const fs::path& origin,
                        Tensors tensors = Tensors::kLoad, const std::string& model_key = "");
Snapshot load_snapshot(const fs::path& file, const std::string& model_key = "");

/// Loads a weight file's metadata without its tensors. Throws as load_snapshot() does.
Snapshot load_header(const fs::path& file);

/// Loads a file's metadata; nothing if it is missing or damaged, which a full load will report.
std::optional<Snapshot> try_header(const fs::path& file);

}  // namespace trainer
