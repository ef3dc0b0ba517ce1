#pragma once

#include <cstdint>
#include <initializer_list>
#include <vector>

namespace trainer {

/// What random numbers are drawn for. Part of every key, so that no two uses share numbers.
/// The values decide every run's results: never renumber them.
enum class Purpose : uint8_t {
  kWeights = 1,
  kOrder = 2,
  kSample = 3,
  kReplacement = 4,
  kMix = 5,
  kErase = 6,
  kDropout = 7,
  kDemo = 8,
  kBalance = 9,
  kBootstrap = 10,
  kKeyedView = 11,
};

/// A SplitMix64 sequence that is a pure function of its key. The distributions are written out
/// because those of <random> differ between standard libraries.
class Rng {
 public:
  Rng(int64_t seed, Purpose purpose, std::initializer_list<int64_t> position = {});

  uint64_t bits();
  /// Draws uniformly from [low, high).
  double uniform(double low = 0, double high = 1);
  /// Draws a number whose logarithm is uniform, as for aspect ratios.
  double log_uniform(double low, double high);
  /// Draws an integer from [low, high], both included.
  int between(int low, int high);
  /// Draws an integer from [0, count).
  int64_t below(int64_t count);
  bool chance(double probability);
  double normal(double mean = 0, double deviation = 1);
  /// Draws from Beta(alpha, alpha).
  double beta(double alpha);
  /// Draws `count` shares that add up to 1.
  std::vector<double> dirichlet(double alpha, int count);
  std::vector<int64_t> permutation(int64_t count);

 private:
  double log_gamma_variate(double shape);

  uint64_t state_;
};

}  // namespace trainer
