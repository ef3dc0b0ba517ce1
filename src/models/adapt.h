#pragma once

#include "trainer/models/classifier.h"

namespace trainer {

struct AdaptOptions {
  /// Takes only the tensors whose names start with this.
  std::string prefix{};
  /// Class i takes the row label_map[i] of the head.
  std::vector<int64_t> label_map{};
  /// Whether a head that is missing or of another size may be left as the model has it.
  bool head_may_differ = false;
  bool reset_head = false;
  /// Patterns, as for matches(), of tensors that the file may lack or may have in excess.
  std::vector<std::string> allow_missing{};
  std::vector<std::string> allow_unexpected{};
  /// The input that the weights were trained on, if known.
  std::optional<Size> trained_size{};
  /// If the file names other classes: for each of the model's, the file's row, or -1 to start anew.
  std::vector<int64_t> rows_by_name{};
  /// Whether a new head may be scaled down, so that its first loss is near ln(classes).
  bool rescales_new_head = true;
};

struct Adapted {
  /// The weights to pass to copy_state(), which reports whatever still does not fit.
  StateDict weights;
  /// Describes the changes in lines for the log.
  std::vector<std::string> changes;
};

/// Fits weights from any source to `model`: their names, head, position embeddings and input
/// channels. Where the result has no tensor of the source, it has the model's own.
/// Throws InputError.
Adapted adapt_weights(const StateDict& source, const Classifier& model,
                      const AdaptOptions& options);

}  // namespace trainer
