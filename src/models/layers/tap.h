#pragma once

#include "trainer/models/layers/conv.h"

namespace trainer {

/// While it lives, it keeps what these layers are given on this thread, however a model calls them.
class InputTap {
 public:
  explicit InputTap(std::vector<const Linear*> layers)
      : layers_(std::move(layers)), outer_(std::exchange(open(), this)) {}
  InputTap(const InputTap&) = delete;
  InputTap& operator=(const InputTap&) = delete;
  ~InputTap() { open() = outer_; }

  static void offer(const Linear& layer, const at::Tensor& input) {
    InputTap* const tap = open();
    if (tap != nullptr && std::ranges::count(tap->layers_, &layer) > 0)
      tap->inputs_.push_back(input);
  }

  const std::vector<at::Tensor>& inputs() const { return inputs_; }

 private:
  static InputTap*& open() {
    thread_local InputTap* tap = nullptr;
    return tap;
  }

  std::vector<const Linear*> layers_;
  std::vector<at::Tensor> inputs_;
  InputTap* outer_;
};

}  // namespace trainer
