#pragma once

#include "infer/embedding.h"
#include "infer/feature_file.h"
#include "resolve/specs.h"

namespace trainer {

/// The features of a split. Only rank 0 has any.
struct Features {
  std::shared_ptr<const FeatureFile> file;
  /// The readable samples in order, and the id of each in the file.
  std::vector<int64_t> samples{};
  std::vector<uint64_t> ids{};

  /// Reads the features at these positions in `samples`.
  at::Tensor read(std::span<const int64_t> rows) const;
};

/// Computes each sample's features once, and keeps them in the experiment's features/. They serve
/// for as long as the sample's file, the backbone and the preprocessing stay the same.
class FeatureCache {
 public:
  FeatureCache(const Specs& specs, const Backbone& backbone, Evaluator evaluator);

  /// Returns a split's features, computing the missing ones, or nothing if told to stop. All ranks
  /// must call it. The log names `split`, unless that is empty.
  std::optional<Features> of(Loader& loader, std::string_view split) const;
  /// Returns an evaluator that applies the model's head to cached features.
  Evaluator evaluator(std::string split) const;

 private:
  Backbone backbone_;
  Evaluator evaluator_;
  std::shared_ptr<FeatureFile> file_;
};

}  // namespace trainer
