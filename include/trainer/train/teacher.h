#pragma once

#include "trainer/data/image_folder.h"
#include "trainer/models/classifier.h"
#include "trainer/setup/runtime.h"

namespace trainer {

class InferenceWeights;
struct TeacherSpec;

/// The model that a student is distilled from. It sees the student's images, mixed and erased as
/// they are, under its own mean and deviation.
class Teacher {
 public:
  Teacher(const TeacherSpec& spec, const InputSpec& student, const Runtime& runtime);

  /// Numbers are in the user's units.
  at::Tensor logits(const at::Tensor& images) const;

 private:
  std::shared_ptr<Classifier> model_;
  std::shared_ptr<InferenceWeights> packed_;
  int chunks_;
  /// Undefined if both normalise alike.
  at::Tensor scale_;
  at::Tensor shift_;
  /// Undefined unless its outputs are standardised.
  at::Tensor output_deviation_;
  at::Tensor output_mean_;
  /// Undefined unless its classes are in another order, or more.
  at::Tensor chosen_outputs_;
};

}  // namespace trainer
