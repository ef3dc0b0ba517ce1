#pragma once

#include "tools/compare/same_samples.h"

// How each later run differs from the first, on the same samples.
namespace trainer {

/// The first row and the first column are headings.
using Cells = std::vector<std::vector<std::string>>;

/// The scores with their paired differences, and then the same by class.
std::vector<Cells> difference_tables(const SameSamples& scored);

/// The samples that one run has fixed, or broken.
struct ChangedSamples {
  std::string title;
  const Contender& run;
  std::vector<int64_t> samples;
};

std::vector<ChangedSamples> changed_samples(const SameSamples& scored);

/// The sample's "path" and "label", and what the first run answered "before" this one's "after".
Json describe_change(const SameSamples& scored, const Contender& run, int64_t sample);

}  // namespace trainer
