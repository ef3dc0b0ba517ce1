#pragma once

#include "resolve/specs.h"

// Feature distillation: the student's maps, once projected, should be the teacher's.
namespace trainer {

using Maps = std::vector<at::Tensor>;

/// The output of the first stage at `stride`, and then of the first at each doubled stride.
Maps maps_from(int64_t stride, const StageOutputs& outputs, const at::Tensor& images);

/// Returns [N, C, H, W] as it is if it has that size, and else resizes it bilinearly.
at::Tensor resized_to(const at::Tensor& maps, at::IntArrayRef size);

class MapLoss {
 public:
  /// Only the channels of these maps count. Throws InputError unless they pair up.
  MapLoss(const MapLossSpec& spec, const Maps& student, const Maps& teacher, int64_t seed);

  /// The weighted loss, in float32.
  at::Tensor operator()(const Maps& student, const Maps& teacher) const;
  /// The projections' weights, which learn with the student and are no part of it.
  StateDict parameters() const;

 private:
  struct MapProjection {
    at::Tensor weight;
    at::Tensor bias;
    /// BatchNorm's, if there is one. It only ever trains, and so keeps no statistics.
    at::Tensor scale{};
    at::Tensor shift{};
  };

  MapLossSpec spec_;
  std::vector<MapProjection> projections_;
};

}  // namespace trainer
