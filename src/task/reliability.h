#pragma once

#include <vector>

#include "core/json.h"

namespace trainer {

/// One prediction: how sure it was, from 0 to 1, and whether it was right.
struct Outcome {
  double confidence;
  bool right;
};

/// The expected calibration error (ECE) in percent, over 15 bins of equal width.
double calibration_error(const std::vector<Outcome>& outcomes);

/// Report data, in percent. "reliability" has [mean confidence, accuracy, samples] for each
/// tenth of the range that has any. "coverage" has [share kept, accuracy, least confidence] as the
/// least sure are set aside.
Json review_confidence(std::vector<Outcome> outcomes);

}  // namespace trainer
