#pragma once

#include "trainer/models/layers/layer.h"

namespace trainer {

/// Stochastic depth: zeroes whole samples with probability `rate`, and scales up the others.
at::Tensor drop_path(const at::Tensor& input, double rate, bool training);
/// Draws drop path's factor for each sample, shaped to broadcast over `input`.
at::Tensor drop_path_scales(const at::Tensor& input, double rate);

/// Hands out each block's drop-path rate in turn, rising evenly from 0 to `last`.
class DropPathRates {
 public:
  DropPathRates(double last, int64_t blocks)
      : last_(last), steps_(static_cast<double>(std::max<int64_t>(blocks - 1, 1))) {}
  double next() { return last_ * index_++ / steps_; }

 private:
  double last_;
  double steps_;
  int index_ = 0;
};

/// Adds its input to what its layers make of it.
class Residual : public Sequential {
 public:
  explicit Residual(double drop_path) : drop_path_(drop_path) {}
  at::Tensor forward(const at::Tensor& input) override {
    return join(input, input, Activation::kNone);
  }

 protected:
  /// Returns after(branch(input) + shortcut).
  at::Tensor join(const at::Tensor& input, const at::Tensor& shortcut, Activation after);
  at::Tensor branch(const at::Tensor& input) {
    return drop_path(Sequential::forward(input), drop_path_, is_training());
  }

 private:
  double drop_path_;
};

class Dropout : public Layer {
 public:
  explicit Dropout(double rate) : rate_(rate) {}
  at::Tensor forward(const at::Tensor& input) override {
    return at::dropout(input, rate_, is_training());
  }

 private:
  double rate_;
};

/// Zeroes squares of `side` pixels in all channels, about a share `rate` of the map.
class DropBlock : public Layer {
 public:
  DropBlock(double rate, int64_t side) : rate_(rate), side_(side) {}
  at::Tensor forward(const at::Tensor& input) override;

 private:
  double rate_;
  int64_t side_;
};

}  // namespace trainer
