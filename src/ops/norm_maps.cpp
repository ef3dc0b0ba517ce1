#include "ops/norm_maps.h"

#include "ops/cpu/sums.h"
#include "ops/cpu_tensors.h"
#include "ops/gpu_tensors.h"
#include "ops/simd/batch_norm.h"

namespace trainer {
namespace {

bool takes_sums(norm::Pass pass) {
  return pass == norm::Pass::kStatistics || pass == norm::Pass::kGradientSums;
}

at::Tensor norm_pass_on_cpu(const NormMaps& maps, norm::Pass pass) {
  const auto data = [](const at::Tensor& map) { return map.defined() ? map.data_ptr() : nullptr; };
  const auto run = [&](cpu::Range rows, float* sums) {
    simd::normalize(
        pass, type_of(maps.input),
        {maps.rows(), maps.channels(), maps.activation, data(maps.input),
         maps.table.data_ptr<float>(), data(maps.upstream.defined() ? maps.open : maps.residual),
         data(maps.upstream), data(maps.result), data(maps.residual_gradient), sums},
        rows.begin, rows.end);
  };
  if (!takes_sums(pass)) {
    cpu::for_rows(maps.rows(), maps.channels(), [&](cpu::Range rows) { run(rows, nullptr); });
    return {};
  }
  at::Tensor parts = at::empty({1, norm::kPartRows, maps.channels()}, maps.table.options());
  cpu::sum_over_rows(maps.rows(), maps.channels(), 2 * maps.channels(), parts.data_ptr<float>(),
                     run);
  if (pass == norm::Pass::kStatistics)
    parts[0][norm::kOrigin].copy_(maps.input.as_strided({maps.channels()}, {1}));
  return parts;
}

template <norm::Pass kPass, class T>
at::Tensor norm_pass_on_gpu(const NormMaps& maps) {
  using gpu::address_of;
  const gpu::Tiling tiling(maps.rows(), maps.channels());
  const bool sums = takes_sums(kPass);
  const bool only_input = kPass == norm::Pass::kStatistics;
  const at::Tensor& other = maps.upstream.defined() ? maps.upstream : maps.residual;
  at::Tensor parts;
  if (sums)
    parts = at::empty({tiling.chunks, norm::kPartRows, maps.channels()}, maps.table.options());
  gpu::launch(gpu::BatchNormPass<kPass, T>{
      .tiling = tiling,
      .activation = maps.activation,
      .input = address_of<T>(maps.input),
      .table = address_of(maps.table),
      .other = only_input ? nullptr : address_of<T>(other),
      .open = only_input ? nullptr : address_of<uint8_t>(maps.open),
      .result = sums ? nullptr : address_of<T>(maps.result),
      .residual_gradient = sums ? nullptr : address_of<T>(maps.residual_gradient),
      .parts = address_of(parts)});
  return parts;
}

}  // namespace

at::Tensor NormMaps::run(norm::Pass pass) const {
  if (input.is_cpu()) return norm_pass_on_cpu(*this, pass);
  at::Tensor parts;
  gpu::with_type(input.scalar_type(), [&]<class T>(T) {
    norm::with_constant(pass, [&](auto which) { parts = norm_pass_on_gpu<which(), T>(*this); });
  });
  return parts;
}

void NormMaps::finish(const norm::Finishing& finishing) const {
  if (!input.is_cpu()) return gpu::launch(gpu::FinishNorm{finishing});
  for (int64_t c = 0; c < finishing.channels; ++c) finishing.finish(c, finishing.add_up(c));
}

template <class T>
T* NormMaps::address_of(const at::Tensor& tensor) const {
  TORCH_CHECK(!tensor.defined() || tensor.device() == input.device(), "BatchNorm on ",
              tensor.device(), " cannot take an input on ", input.device());
  return input.is_cpu() ? data_or_null<T>(tensor) : gpu::address_of<T>(tensor);
}

template float* NormMaps::address_of(const at::Tensor&) const;
template int64_t* NormMaps::address_of(const at::Tensor&) const;

}  // namespace trainer
