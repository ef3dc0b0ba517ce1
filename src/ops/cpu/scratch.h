#pragma once

#include <cstdint>

#include "ops/simd/values.h"

namespace trainer::cpu {

/// Uninitialised working memory for a scope. Small blocks are stacked in a region that each thread
/// keeps, so they are still in its cache from the task before.
class Scratch {
 public:
  explicit Scratch(int64_t floats);
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch();

  float* data() const { return data_; }
  simd::Values as(simd::Type type = simd::Type::kFloat) const { return {data_, type}; }

 private:
  int64_t floats_;
  bool stacked_;
  float* data_;
};

}  // namespace trainer::cpu
