#pragma once

#include "trainer/data/image_folder.h"
#include "trainer/engine/runtime.h"
#include "trainer/models/classifier.h"

namespace trainer {

class InferenceWeights;

/// The model that a student is distilled from. It sees the student's images, mixed and erased as
/// they are, under its own mean and deviation.
class Teacher {
 public:
  /// `classes` are the student's; a teacher whose file names others is refused.
  Teacher(const Config& student, const ClassNames& classes, const Runtime& runtime);

  at::Tensor logits(const at::Tensor& images) const;

 private:
  std::shared_ptr<Classifier> model_;
  std::shared_ptr<InferenceWeights> packed_;
  int chunks_;
  /// Undefined if both normalise alike.
  at::Tensor scale_;
  at::Tensor shift_;
};

}  // namespace trainer
