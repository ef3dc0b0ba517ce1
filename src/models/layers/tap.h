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

/// While it lives, it keeps this thread's latest map that still tells where things are: the normed
/// input of a transformer block, or in a model without any, the output of a stage.
class MapTap {
 public:
  MapTap() : outer_(std::exchange(open(), this)) {}
  MapTap(const MapTap&) = delete;
  MapTap& operator=(const MapTap&) = delete;
  ~MapTap() { open() = outer_; }

  static bool is_open() { return open() != nullptr; }
  static void offer_tokens(const at::Tensor& tokens) {
    if (is_open()) open()->tokens_ = tokens;
  }
  static at::Tensor offer_stage(at::Tensor output) {
    if (is_open()) open()->stage_ = output;
    return output;
  }

  const at::Tensor& map() const { return tokens_.defined() ? tokens_ : stage_; }
  int channel_dim() const { return tokens_.defined() ? -1 : 1; }

 private:
  static MapTap*& open() {
    thread_local MapTap* tap = nullptr;
    return tap;
  }

  // Mutable, as others fill in a tap that its owner only reads.
  mutable at::Tensor tokens_;
  mutable at::Tensor stage_;
  MapTap* outer_;
};

}  // namespace trainer
