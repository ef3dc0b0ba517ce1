#pragma once

#include <torch/nn/module.h>

#include <memory>
#include <string>
#include <vector>

#include "trainer/ops/activation.h"

namespace trainer {

struct Fusable;

template <class T, class... Args>
std::shared_ptr<T> make_layer(Args&&... args);

/// A module that maps one tensor to another. Its weights are undefined until they are reset or
/// loaded, which makes building a model cheap.
class Layer : public torch::nn::Module {
 public:
  virtual at::Tensor forward(const at::Tensor& input) = 0;
  /// Returns after(forward(input) + residual), which some layers fuse into one step.
  virtual at::Tensor forward_adding(const at::Tensor& input, const at::Tensor& residual,
                                    Activation after) {
    return activate(forward(input) + residual, after);
  }

  /// Describes how this layer fuses with its neighbours. It is called only if fuses() holds.
  virtual Fusable fusable();
  /// Whether make_layer() made it, and one class defines both its forward() and its fusable(). So a
  /// subclass that computes something else is never bypassed.
  bool fuses() const { return fuses_; }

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
    return register_module(name, make_layer<T>(std::forward<Args>(args)...));
  }

 private:
  template <class T, class... Args>
  friend std::shared_ptr<T> make_layer(Args&&... args);

  bool fuses_ = false;
};

template <class Member, class Owner>
Owner* owner_of(Member Owner::*);

/// As std::make_shared, but the layer may be fused with its neighbours.
template <class T, class... Args>
std::shared_ptr<T> make_layer(Args&&... args) {
  auto layer = std::make_shared<T>(std::forward<Args>(args)...);
  if constexpr (requires {
                  requires std::is_same_v<decltype(owner_of(&T::forward)),
                                          decltype(owner_of(&T::fusable))>;
                })
    static_cast<Layer&>(*layer).fuses_ = true;
  return layer;
}

/// Runs its layers in order, and fuses neighbours where it can.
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
  Fusable fusable() override;

 protected:
  const std::vector<std::shared_ptr<Layer>>& layers() const { return layers_; }

 private:
  std::vector<std::shared_ptr<Layer>> layers_;
  int position_ = 0;
};

struct BlockOutput {
  at::Tensor output;
  /// In a transformer block, the normalised tokens that its attention took. Otherwise undefined.
  at::Tensor attention_input{};
};

/// A sequence of a network's blocks. They are the units of checkpointing, of layer decay, and of
/// Classifier::forward_intermediates().
class Stage : public Sequential {
 public:
  /// Keeps only each block's input, and recomputes the block during the backward pass.
  void enable_checkpointing() { checkpointing_ = true; }
  const std::vector<std::shared_ptr<Layer>>& blocks() const { return layers(); }
  at::Tensor forward(const at::Tensor& input) override;
  Fusable fusable() override;

 private:
  bool checkpointing_ = false;
};

/// Wraps a function as a layer without weights.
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
  Fusable fusable() override;

 private:
  Activation activation_;
};

}  // namespace trainer
