#include "ops/gpu_tensors.h"
#include "optim/sweep.h"

namespace trainer {
namespace {

using gpu::address_of;

int64_t owners_in(const Sweep& sweep, const at::Tensor& weight) {
  return sweep.by_unit ? units_of(weight) : 1;
}

// Of the parameters from `begin` on, as many as one launch takes.
gpu::ParameterList list_from(const Sweep& sweep, size_t begin) {
  gpu::ParameterList list{};
  const size_t end = std::min(begin + gpu::ParameterList::kMost, sweep.weights.size());
  for (size_t i = begin; i < end; ++i) {
    // The weights stand in for what the formula never touches.
    float* const weight = address_of(sweep.weights[i]);
    const auto start = [&](at::TensorList tensors, float* absent) {
      return tensors.empty() ? absent : address_of(tensors[i]);
    };
    const auto owners = static_cast<int>(owners_in(sweep, sweep.weights[i]));
    auto& entry = list.entries.at(list.count++);
    entry = {weight,
             start(sweep.gradients, weight),
             start(sweep.first, weight),
             start(sweep.second, weight),
             start(sweep.averages, nullptr),
             sweep.weights[i].numel() / owners,
             list.blocks,
             list.owners};
    list.blocks += owners * entry.spans_per_owner();
    list.owners += owners;
  }
  return list;
}

template <class Formula>
at::Tensor launch_sweep(const Formula& formula, Sweep sweep) {
  for (at::Tensor* numbers :
       {&sweep.skip, &sweep.lr, &sweep.a, &sweep.b, &sweep.c, &sweep.scale, &sweep.factors}) {
    if (numbers->defined()) *numbers = numbers->to(at::kFloat).contiguous();
  }
  const at::TensorOptions floats = sweep.weights[0].options();
  int64_t owners = 0;
  for (const at::Tensor& weight : sweep.weights) owners += owners_in(sweep, weight);
  at::Tensor totals;
  if (formula::kTakesSums<Formula>) totals = at::empty({formula::kSums, owners}, floats);

  int64_t done = 0;
  for (size_t begin = 0; begin < sweep.weights.size(); begin += gpu::ParameterList::kMost) {
    const gpu::ParameterList list = list_from(sweep, begin);
    const at::Tensor parts =
        totals.defined() ? at::empty({list.blocks, formula::kSums}, floats) : at::Tensor();
    const gpu::UpdateNumbers numbers{
        address_of(sweep.skip),
        address_of(sweep.lr),
        address_of(sweep.a),
        address_of(sweep.b),
        address_of(sweep.c),
        address_of(sweep.scale),
        sweep.factors.defined() ? address_of(sweep.factors) + done : nullptr,
        sweep.limit,
        sweep.average_share};
    gpu::launch(gpu::Update<Formula>{formula, numbers, address_of(parts), list});
    if (totals.defined())
      gpu::launch(gpu::AddUpSpans{address_of(parts), address_of(totals) + done, owners, list});
    done += list.owners;
  }
  return totals;
}

}  // namespace

at::Tensor sweep_on_gpu(const formula::Any& formula, const Sweep& sweep) {
  return std::visit([&](const auto& chosen) { return launch_sweep(chosen, sweep); }, formula);
}

}  // namespace trainer
