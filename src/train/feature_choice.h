#pragma once

#include "train/head_fit.h"

namespace trainer {

/// Fits a head to the first `plain_width` features and, if there are more, another to all of them,
/// standardised. Cross-validation chooses between the two. The heads that it gives take all
/// features, as they are.
class FeatureChoice {
 public:
  FeatureChoice(const Examples& examples, int64_t plain_width, const Task& task, int64_t outputs,
                at::Device device, const HeadFit::Tick& tick);

  const HeadFit& fit() const { return chosen(HeadFit::kFolds).fit; }
  /// How many features the chosen head gives any weight.
  int64_t width() const { return chosen(HeadFit::kFolds).scales.numel(); }
  /// As those of HeadFit. A fold's samples have no part in choosing its features either.
  std::pair<LinearHead, double> on_all_rows() const;
  std::function<at::Tensor(const at::Tensor& features, std::span<const int64_t> rows)>
  held_out_heads() const;

 private:
  struct Candidate {
    /// It takes as many features as these, times these.
    at::Tensor scales;
    HeadFit fit;
  };

  const Candidate& chosen(int without_fold) const;

  std::vector<int> folds_;
  int64_t all_features_;
  std::vector<Candidate> candidates_;
};

}  // namespace trainer
