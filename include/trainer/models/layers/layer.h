#pragma once

#include <torch/nn/module.h>

#include <memory>
#include <string>
#include <vector>

#include "trainer/ops/activation.h"

namespace trainer {

class Fusion;

/// A module that maps one tensor to another. Its weights are undefined until they are reset or
/// loaded, which makes building a model cheap.
class Layer : public torch::nn::Module {
 public:
  virtual at::Tensor forward(const at::Tensor& input) = 0;
  /// after(forward(input) + residual), which some layers do in one step.
  virtual at::Tensor forward_adding(const at::Tensor& input, const at::Tensor& residual,
                                    Activation after) {
    return activate(forward(input) + residual, after);
  }

  /// Initialises this layer's own weights, not its children's.
  virtual void reset_parameters() {}

  /// Calls `visit` on each layer of type T below this one, in order.
  template <class T, class Visit>
  void for_each(const Visit& visit) const {
    for (const auto& module : modules(/*include_self=*/false)) {
      if (auto* layer = dynamic_cast<T*>(module.get())) visit(*layer);
    }
  }

 protected:
  template <class T, class... Args>
  std::shared_ptr<T> add(const std::string& name, Args&&... args) {
    return register_module(name, std::make_shared<T>(std::forward<Args>(args)...));
  }
};

/// Layers in a row.
class Sequential : public Layer {
 public:
  template <class T, class... Args>
  T& append_as(const std::string& name, Args&&... args) {
    const auto layer = add<T>(name, std::forward<Args>(args)...);
    layers_.push_back(layer);
    return *layer;
  }

  /// Names the layer by its position, as Python does.
  template <class T, class... Args>
  T& append(Args&&... args) {
    return append_as<T>(std::to_string(position_++), std::forward<Args>(args)...);
  }

  /// Leaves out the position of a layer that Python has here, such as a separate activation.
  void skip_position() { ++position_; }

  at::Tensor forward(const at::Tensor& input) override;

 protected:
  const std::vector<std::shared_ptr<Layer>>& layers() const { return layers_; }

 private:
  friend class Fusion;

  std::vector<std::shared_ptr<Layer>> layers_;
  int position_ = 0;
};

/// A row of a network's blocks, which are the units of checkpointing and of layer-wise decay.
class Stage : public Sequential {
 public:
  /// Keeps only each block's input, and recomputes the block during the backward pass.
  void enable_checkpointing() { checkpointing_ = true; }
  at::Tensor forward(const at::Tensor& input) override;

 private:
  bool checkpointing_ = false;
};

/// A layer without weights.
class Lambda : public Layer {
 public:
  using Function = std::function<at::Tensor(const at::Tensor&)>;

  explicit Lambda(Function function) : function_(std::move(function)) {}
  at::Tensor forward(const at::Tensor& input) override { return function_(input); }

 private:
  Function function_;
};

class Activate : public Layer {
 public:
  explicit Activate(Activation activation) : activation_(activation) {}
  at::Tensor forward(const at::Tensor& input) override { return activate(input, activation_); }

 private:
  friend class Fusion;

  Activation activation_;
};

}  // namespace trainer
