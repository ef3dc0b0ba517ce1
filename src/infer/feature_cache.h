#pragma once

#include "infer/embedding.h"
#include "infer/feature_file.h"
#include "resolve/specs.h"

namespace trainer {

/// The features of a split. Only rank 0 has any.
struct Features {
  std::shared_ptr<const FeatureFile> file;
  /// The width of Backbone::plain().
  int64_t plain_width = 0;
  /// The readable samples in order, and the id of each in the file.
  std::vector<int64_t> samples{};
  std::vector<uint64_t> ids{};

  /// Reads the features at these positions in `samples`.
  at::Tensor read(std::span<const int64_t> rows) const;
  at::Tensor read_plain(std::span<const int64_t> rows) const {
    return read(rows).slice(1, 0, plain_width).contiguous();
  }
};

/// Opens the file in the experiment's features/ for the rows that a model with weights of this
/// checksum computes, from pictures that are loaded this way. `view` describes their
/// augmentation, if any. Null except on rank 0.
std::shared_ptr<FeatureFile> open_kept_rows(const fs::path& folder, const ModelSpec& model,
                                            uint32_t checksum, const LoaderSpec& loading,
                                            const Runtime& runtime, int64_t width,
                                            std::string_view view = {});

/// Computes those of the loader's rows that `file` lacks. All ranks must call it. The log names
/// `split`, unless that is empty. Returns nothing if told to stop.
std::optional<Features> kept_rows(const std::shared_ptr<FeatureFile>& file,
                                  const RowComputation& recipe, Loader& loader,
                                  const Evaluator& evaluator, std::string_view split);

/// Computes each sample's features once, and keeps them in the experiment's features/. They serve
/// for as long as the sample's file, the backbone and the preprocessing stay the same.
class FeatureCache {
 public:
  FeatureCache(const Specs& specs, const Backbone& backbone, Evaluator evaluator);

  /// Returns a split's features, as kept_rows() does.
  std::optional<Features> of(Loader& loader, std::string_view split) const;
  /// Returns an evaluator that applies the model's head to cached features.
  Evaluator evaluator(std::string split) const;

 private:
  Backbone backbone_;
  Evaluator evaluator_;
  std::shared_ptr<FeatureFile> file_;
};

}  // namespace trainer
