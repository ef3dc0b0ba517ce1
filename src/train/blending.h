#pragma once

#include "train/run.h"

namespace trainer {

/// The mean loss of some samples, with each of kBlendShares for the probe.
inline constexpr int kBlendShares = 11;
using BlendLosses = std::array<double, kBlendShares>;

/// The probe's share that these losses of as many independent samples speak for. Few samples leave
/// it near a half, since the mean of two models is seldom much worse than the better one.
double likely_share(const BlendLosses& losses, double samples);

struct BlendedEpoch {
  ScoredSplit validation;
  /// The same samples, each fold at the share that the other folds chose. Only on rank 0.
  std::optional<Scored> cross_fitted;
  /// False if the samples show that the fine-tuned blocks add nothing.
  bool improves_on_probe;
};

/// Sets the probe's share in the learner's blend, and scores the result on the validation split.
/// All ranks must call it. Returns nothing if it is told to stop.
std::optional<BlendedEpoch> blend_and_score(Run& run, const Evaluator& evaluator);

}  // namespace trainer
