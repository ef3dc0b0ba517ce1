#include "ops/gradient_slot.h"

#include <mutex>
#include <unordered_map>

namespace trainer {
namespace {

struct SlotRegistry {
  std::mutex mutex;
  // Each place has a storage of its own, whose count of users tells whether it is lent.
  std::unordered_map<const c10::TensorImpl*, at::Tensor> places;
};

SlotRegistry& slot_registry() {
  static SlotRegistry registry;
  return registry;
}

}  // namespace

at::Tensor gradient_slot(const at::Tensor& parameter) {
  auto& [mutex, places] = slot_registry();
  const std::scoped_lock lock(mutex);
  if (const auto found = places.find(parameter.unsafeGetTensorImpl()); found != places.end()) {
    const at::Tensor& place = found->second;
    if (place.storage().use_count() == 1 && !parameter.grad().defined() &&
        place.sizes() == parameter.sizes() && place.strides() == parameter.strides() &&
        place.device() == parameter.device()) {
      return place.tensor_data();
    }
  }
  return at::empty_like(parameter, at::kFloat);
}

GradientSlots::GradientSlots(at::TensorList parameters) {
  auto& [mutex, places] = slot_registry();
  const std::scoped_lock lock(mutex);
  for (const at::Tensor& parameter : parameters) {
    if (places.emplace(parameter.unsafeGetTensorImpl(), at::empty_like(parameter, at::kFloat))
            .second)
      parameters_.push_back(parameter);
  }
}

GradientSlots::~GradientSlots() {
  auto& [mutex, places] = slot_registry();
  const std::scoped_lock lock(mutex);
  for (const at::Tensor& parameter : parameters_) places.erase(parameter.unsafeGetTensorImpl());
}

}  // namespace trainer
