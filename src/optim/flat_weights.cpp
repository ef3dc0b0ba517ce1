#include "optim/flat_weights.h"

namespace trainer {
namespace {

void average_flat(const at::Tensor& average, const at::Tensor& target, double decay,
                  const at::Tensor& skip) {
  const at::Device device = average.device();
  const at::Tensor weight = ((1 - skip) * (1 - decay)).to(device);
  // Only the CPU kernel that takes a number is vectorised, and there reading one is free.
  if (device.is_cpu()) {
    average.lerp_(target.to(device), *weight.to(at::kFloat).const_data_ptr<float>());
  } else {
    average.lerp_(target.to(device), weight);
  }
}

}  // namespace

FlatWeights FlatWeights::adopt(const StateDict& state, const std::set<std::string>& frozen) {
  constexpr int64_t kAlignment = 64;  // elements; cuDNN's and MKL's fast paths need aligned weights
  FlatWeights weights;
  std::array<int64_t, kParts> lengths{};
  for (const auto& [name, tensor] : state) {
    TORCH_CHECK(tensor.is_non_overlapping_and_dense() &&
                    (tensor.scalar_type() == at::kFloat || tensor.scalar_type() == at::kLong),
                name, " must be a dense tensor of float32 or int64");
    Part part = tensor.is_floating_point() ? kStatistics : kCounters;
    if (tensor.requires_grad()) part = kParameters;
    if (tensor.is_floating_point() && frozen.contains(name)) part = kFrozen;
    weights.entries_.push_back(
        {name, part, lengths[part], tensor.sizes().vec(), tensor.strides().vec()});
    lengths[part] += (tensor.numel() + kAlignment - 1) / kAlignment * kAlignment;
  }
  const at::TensorOptions options(state.at(0).second.device());
  for (const Part part : {kParameters, kStatistics, kCounters, kFrozen}) {
    weights.flat_[part] =
        at::zeros({lengths[part]}, options.dtype(part == kCounters ? at::kLong : at::kFloat));
  }
  const StateDict views = weights.state_dict();
  for (size_t i = 0; i < state.size(); ++i) {
    state[i].second.set_data(views[i].second.copy_(state[i].second.detach()));
  }
  return weights;
}

StateDict FlatWeights::state_dict() const {
  StateDict views;
  for (const Entry& entry : entries_) {
    views.emplace_back(entry.name,
                       flat_[entry.part].as_strided(entry.sizes, entry.strides, entry.offset));
  }
  return views;
}

FlatWeights FlatWeights::clone(at::Device device) const {
  FlatWeights copy = *this;
  for (at::Tensor& flat : copy.flat_) flat = flat.to(device, /*non_blocking=*/false, /*copy=*/true);
  return copy;
}

void FlatWeights::copy_from(const FlatWeights& other) const {
  for (size_t part = 0; part < kParts; ++part) flat_[part].copy_(other.flat_[part]);
}

void FlatWeights::average_towards(const FlatWeights& model, double decay,
                                  const at::Tensor& skip) const {
  average_flat(parameters(), model.parameters(), decay, skip);
  average_buffers_towards(model, decay, skip);
}

void FlatWeights::average_buffers_towards(const FlatWeights& model, double decay,
                                          const at::Tensor& skip) const {
  average_flat(statistics(), model.statistics(), decay, skip);
  counters().copy_(model.counters());
}

}  // namespace trainer
