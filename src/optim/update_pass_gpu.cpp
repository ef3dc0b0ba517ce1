#include "ops/gpu_tensors.h"
#include "optim/update_pass.h"

namespace trainer {
namespace {

using gpu::address_of;

int64_t owners_in(const UpdatePass& pass, const at::Tensor& weight) {
  return pass.by_unit ? units_of(weight) : 1;
}

// Lists as many parameters from `begin` on as one launch takes.
gpu::ParameterList list_from(const UpdatePass& pass, size_t begin) {
  gpu::ParameterList list{};
  const size_t end = std::min(begin + gpu::ParameterList::kMost, pass.weights.size());
  for (size_t i = begin; i < end; ++i) {
    // The weights stand in for what the formula never touches.
    float* const weight = address_of(pass.weights[i]);
    const auto start = [&](at::TensorList tensors, float* absent) {
      return tensors.empty() ? absent : address_of(tensors[i]);
    };
    const auto owners = static_cast<int>(owners_in(pass, pass.weights[i]));
    auto& entry = list.entries.at(list.count++);
    entry = {weight,
             start(pass.gradients, weight),
             start(pass.first, weight),
             start(pass.second, weight),
             start(pass.averages, nullptr),
             pass.weights[i].numel() / owners,
             list.blocks,
             list.owners};
    list.blocks += owners * entry.spans_per_owner();
    list.owners += owners;
  }
  return list;
}

template <class Formula>
at::Tensor launch_pass(const Formula& formula, UpdatePass pass) {
  for (at::Tensor* numbers :
       {&pass.skip, &pass.lr, &pass.a, &pass.b, &pass.c, &pass.scale, &pass.factors}) {
    if (numbers->defined()) *numbers = numbers->to(at::kFloat).contiguous();
  }
  const at::TensorOptions floats = pass.weights[0].options();
  int64_t owners = 0;
  for (const at::Tensor& weight : pass.weights) owners += owners_in(pass, weight);
  at::Tensor totals;
  if (formula::kTakesSums<Formula>) totals = at::empty({formula::kSums, owners}, floats);

  int64_t done = 0;
  for (size_t begin = 0; begin < pass.weights.size(); begin += gpu::ParameterList::kMost) {
    const gpu::ParameterList list = list_from(pass, begin);
    const at::Tensor parts =
        totals.defined() ? at::empty({list.blocks, formula::kSums}, floats) : at::Tensor();
    const gpu::UpdateNumbers numbers{
        address_of(pass.skip),
        address_of(pass.lr),
        address_of(pass.a),
        address_of(pass.b),
        address_of(pass.c),
        address_of(pass.scale),
        pass.factors.defined() ? address_of(pass.factors) + done : nullptr,
        pass.limit,
        pass.average_share};
    gpu::launch(gpu::Update<Formula>{formula, numbers, address_of(parts), list});
    if (totals.defined())
      gpu::launch(gpu::AddUpSpans{address_of(parts), address_of(totals) + done, owners, list});
    done += list.owners;
  }
  return totals;
}

}  // namespace

at::Tensor update_pass_on_gpu(const formula::Any& formula, const UpdatePass& pass) {
  return std::visit([&](const auto& chosen) { return launch_pass(chosen, pass); }, formula);
}

}  // namespace trainer
