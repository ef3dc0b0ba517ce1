#include "train/map_loss.h"

#include <ATen/CPUGeneratorImpl.h>

#include "core/error.h"
#include "core/random.h"
#include "trainer/ops/conv.h"

namespace trainer {

Maps maps_from(int64_t stride, const StageOutputs& outputs, const at::Tensor& images) {
  const auto has_stride = [&](const at::Tensor& map, int64_t axis) {
    return std::lrint(static_cast<double>(images.size(axis)) /
                      static_cast<double>(map.size(axis))) == stride;
  };
  Maps maps;
  for (const at::Tensor& map : outputs.stages) {
    if (map.dim() != 4 || !has_stride(map, 2) || !has_stride(map, 3)) continue;
    maps.push_back(map);
    stride *= 2;
  }
  if (!maps.empty() && outputs.last_map.defined()) maps.back() = outputs.last_map;
  return maps;
}

at::Tensor resized_to(const at::Tensor& maps, at::IntArrayRef size) {
  return maps.sizes().slice(2) == size
             ? maps
             : at::upsample_bilinear2d(maps, size, /*align_corners=*/false);
}

MapLoss::MapLoss(const MapLossSpec& spec, const Maps& student, const Maps& teacher, int64_t seed)
    : spec_(spec) {
  constexpr double kFirstDeviation = 1e-4;
  if (student.empty() || student.size() != teacher.size()) {
    throw InputError(
        "from a stride of {} on, the student has {} maps and the teacher {}. Both must be "
        "convolutional, with an input that their last stride divides",
        spec.first_stride, student.size(), teacher.size());
  }
  const at::Generator generator =
      at::detail::createCPUGenerator(Rng(seed, Purpose::kWeights, {1}).bits());
  const auto learned = [&](const at::Tensor& values) {
    return values.to(student[0].device()).requires_grad_();
  };
  for (size_t i = 0; i < student.size(); ++i) {
    const int64_t channels = teacher[i].size(1);
    MapProjection& projection = projections_.emplace_back(
        learned(kFirstDeviation * at::randn({channels, student[i].size(1), 1, 1}, generator)),
        learned(at::zeros({channels})));
    if (!spec.normalizes) continue;
    projection.scale = learned(at::ones({channels}));
    projection.shift = learned(at::zeros({channels}));
  }
}

at::Tensor MapLoss::operator()(const Maps& student, const Maps& teacher) const {
  constexpr double kEps = 1e-3;
  at::Tensor sum;
  for (size_t i = 0; i < projections_.size(); ++i) {
    const auto& [weight, bias, scale, shift] = projections_[i];
    at::Tensor own = conv2d(student.at(i), weight, bias, {}).to(at::kFloat);
    if (spec_.normalizes)
      own = at::batch_norm(own, scale, shift, {}, {}, /*training=*/true, 0, kEps,
                           /*cudnn_enabled=*/false);
    if (spec_.rectifies) own = own.relu();
    at::Tensor wanted = teacher.at(i).to(at::kFloat);
    if (spec_.clip > 0) wanted = wanted.clamp(-spec_.clip, spec_.clip);
    const at::Tensor loss = at::smooth_l1_loss(own, resized_to(wanted, own.sizes().slice(2)));
    sum = i == 0 ? loss : sum + loss;
  }
  return spec_.weight * sum;
}

StateDict MapLoss::parameters() const {
  StateDict all;
  for (size_t i = 0; const auto& [weight, bias, scale, shift] : projections_) {
    const std::string name = fmt::format("distill.projections.{}.", i++);
    all.insert(all.end(), {{name + "weight", weight}, {name + "bias", bias}});
    if (spec_.normalizes)
      all.insert(all.end(), {{name + "bn.weight", scale}, {name + "bn.bias", shift}});
  }
  return all;
}

}  // namespace trainer
