#include "core/random.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>
#include <utility>

namespace trainer {

Rng::Rng(int64_t seed, Purpose purpose, std::initializer_list<int64_t> position)
    : state_(static_cast<uint64_t>(seed)) {
  state_ = bits() ^ static_cast<uint64_t>(purpose);
  for (const int64_t word : position) state_ = bits() ^ static_cast<uint64_t>(word);
  state_ = bits();
}

uint64_t Rng::bits() {
  state_ += 0x9e3779b97f4a7c15;
  uint64_t z = state_;
  z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9;
  z = (z ^ (z >> 27)) * 0x94d049bb133111eb;
  return z ^ (z >> 31);
}

double Rng::uniform(double low, double high) {
  return low + (high - low) * (static_cast<double>(bits() >> 11) * 0x1p-53);
}

double Rng::log_uniform(double low, double high) {
  return std::exp(uniform(std::log(low), std::log(high)));
}

int Rng::between(int low, int high) { return low + static_cast<int>(below(high - low + 1)); }

int64_t Rng::below(int64_t count) {
  // The bias of the remainder is count / 2^64.
  return static_cast<int64_t>(bits() % static_cast<uint64_t>(count));
}

bool Rng::chance(double probability) { return uniform() < probability; }

double Rng::normal(double mean, double deviation) {
  const double radius = std::sqrt(-2 * std::log(1 - uniform()));
  return mean + deviation * radius * std::cos(uniform(0, 2 * std::numbers::pi));
}

// Marsaglia and Tsang's method, in logarithms because small shapes underflow.
double Rng::log_gamma_variate(double shape) {
  const double boost = shape < 1 ? std::log(1 - uniform()) / shape : 0;
  const double d = (shape < 1 ? shape + 1 : shape) - 1.0 / 3;
  while (true) {
    const double x = normal();
    const double v = std::pow(1 + x / std::sqrt(9 * d), 3);
    if (v > 0 && std::log(1 - uniform()) < x * x / 2 + d * (1 - v + std::log(v))) {
      return std::log(d * v) + boost;
    }
  }
}

double Rng::beta(double alpha) {
  const double first = log_gamma_variate(alpha);
  const double second = log_gamma_variate(alpha);
  return 1 / (1 + std::exp(second - first));
}

std::vector<double> Rng::dirichlet(double alpha, int count) {
  std::vector<double> shares(count);
  for (double& share : shares) share = log_gamma_variate(alpha);
  const double largest = std::ranges::max(shares);
  double total = 0;
  for (double& share : shares) {
    share = std::exp(share - largest);
    total += share;
  }
  for (double& share : shares) share /= total;
  return shares;
}

std::vector<int64_t> Rng::permutation(int64_t count) {
  std::vector<int64_t> order(count);
  std::iota(order.begin(), order.end(), 0);
  for (int64_t i = count - 1; i > 0; --i) std::swap(order[i], order[below(i + 1)]);
  return order;
}

}  // namespace trainer
