#pragma once

#include "infer/embedding.h"
#include "infer/feature_file.h"

namespace trainer {

/// The features of a split. Only rank 0 has any.
struct Features {
  std::shared_ptr<const FeatureFile> file;
  /// The readable samples in order, and what the file has each under.
  std::vector<int64_t> samples{};
  std::vector<uint64_t> ids{};

  /// Of these places in `samples`.
  at::Tensor read(std::span<const int64_t> rows) const;
};

/// Computes each sample's features once, and keeps them in the experiment's features/. They serve
/// for as long as the sample's file, the backbone and the preprocessing stay the same.
class KeptFeatures {
 public:
  KeptFeatures(const Specs& specs, const Backbone& backbone, Evaluator evaluator);

  /// All ranks must ask. Nothing if the evaluator is told to stop. The log names `split`, unless
  /// that is empty.
  std::optional<Features> of(Loader& loader, std::string_view split) const;
  /// Its evaluator, which now applies the model's head to kept features.
  Evaluator evaluator(std::string split) const;

 private:
  Backbone backbone_;
  Evaluator evaluator_;
  std::shared_ptr<FeatureFile> file_;
};

}  // namespace trainer
