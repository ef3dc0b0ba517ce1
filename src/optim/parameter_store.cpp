#include "optim/parameter_store.h"

#include <ATen/core/grad_mode.h>

#include "core/text.h"

namespace trainer {
namespace {

// The kernels walk raw memory, and are silently wrong if the layouts differ.
bool same_layout(const at::Tensor& tensor, const at::Tensor& weight) {
  if (tensor.sizes() != weight.sizes() || tensor.dtype() != weight.dtype() ||
      tensor.device() != weight.device()) {
    return false;
  }
  for (int64_t dim = 0; dim < weight.dim(); ++dim) {
    if (weight.size(dim) > 1 && tensor.stride(dim) != weight.stride(dim)) return false;
  }
  return true;
}

Units units_in(const TensorVector& weights) {
  std::vector<int64_t> offsets{0};
  std::vector<int64_t> owners;
  std::vector<double> whole_lengths;
  std::vector<double> unit_lengths;
  for (const at::Tensor& weight : weights) {
    owners.resize(owners.size() + units_of(weight), std::ssize(whole_lengths));
    offsets.push_back(std::ssize(owners));
    whole_lengths.push_back(weight.dim() > 1 ? static_cast<double>(weight.numel()) : HUGE_VAL);
    unit_lengths.push_back(whole_lengths.back() / static_cast<double>(units_of(weight)));
  }
  const at::TensorOptions options = weights[0].options();
  return {at::tensor(offsets).to(options.device()), at::tensor(owners).to(options.device()),
          at::tensor(whole_lengths).to(options), at::tensor(unit_lengths).to(options)};
}

}  // namespace

TensorVector ParameterStore::Group::gradients() const {
  TensorVector all;
  all.reserve(weights.size());
  for (const at::Tensor& weight : weights) {
    const at::Tensor& gradient = weight.grad();
    // LibTorch's kernels also compare the strides of dimensions of size 1.
    all.push_back(same_layout(gradient, weight)
                      ? gradient.as_strided(weight.sizes(), weight.strides())
                      : at::empty_like(weight).copy_(gradient));
  }
  return all;
}

ParameterStore::ParameterStore(const StateDict& parameters, const OptimizerOptions& options,
                               std::vector<Slot> slots, bool looks_ahead)
    : slots_(std::move(slots)) {
  const at::NoGradGuard no_grad;
  // A shared weight is updated once, under its last name, which is the one that FlatWeights keeps.
  std::map<const c10::TensorImpl*, std::string> last_names;
  for (const auto& [name, parameter] : parameters)
    last_names[parameter.unsafeGetTensorImpl()] = name;

  for (const auto& [name, parameter] : parameters) {
    if (last_names.at(parameter.unsafeGetTensorImpl()) != name) continue;
    const bool decays =
        parameter.dim() > 1 && !name.ends_with(".bias") && !matches_any(name, options.undecayed);
    const double scale = options.lr_scales.contains(name) ? options.lr_scales.at(name) : 1;
    auto group = std::ranges::find_if(groups_, [&](const Group& g) {
      return g.decays == decays && g.lr_scale == scale && g.weights[0].dtype() == parameter.dtype();
    });
    if (group == groups_.end()) group = groups_.insert(group, {decays, scale});
    parameters_.push_back(parameter);
    group->names.push_back(name);
    group->weights.push_back(parameter);
    if (looks_ahead) group->slow_weights.push_back(at::zeros_like(parameter));
  }
  for (Group& group : groups_) {
    group.units = units_in(group.weights);
    for (size_t slot = 0; slot < slots_.size(); ++slot) {
      const double initial = slots_[slot].initial;
      if (slots_[slot].scalar) {
        group.scalars = group.weights[0].new_full({std::ssize(group.weights)}, initial);
        continue;
      }
      const auto make = slots_[slot].make;
      for (const at::Tensor& weight : group.weights)
        group.slots.at(slot).push_back(make != nullptr ? make(weight)
                                                       : at::full_like(weight, initial));
    }
  }
}

bool ParameterStore::add_averages(const StateDict& averages) {
  const std::map<std::string, at::Tensor> by_name(averages.begin(), averages.end());
  std::vector<Group> groups = groups_;
  for (Group& group : groups) {
    if (!fits_update_kernel(group.weights)) return false;
    group.averages.clear();
    for (size_t i = 0; i < group.names.size(); ++i) {
      const auto found = by_name.find(group.names[i]);
      if (found == by_name.end() || !same_layout(found->second, group.weights[i])) return false;
      group.averages.push_back(found->second);
    }
  }
  groups_ = std::move(groups);
  return true;
}

StateDict ParameterStore::state() const {
  StateDict state;
  for (const Group& group : groups_) {
    for (int64_t i = 0; i < std::ssize(group.names); ++i) {
      for (size_t slot = 0; slot < slots_.size(); ++slot) {
        const at::Tensor kept = slots_[slot].scalar ? group.scalars[i] : group.slots.at(slot)[i];
        if (kept.defined()) state.emplace_back(group.names[i] + '.' + slots_[slot].name, kept);
      }
      if (!group.slow_weights.empty())
        state.emplace_back(group.names[i] + ".lookahead_slow_buff", group.slow_weights[i]);
    }
  }
  return state;
}

}  // namespace trainer
