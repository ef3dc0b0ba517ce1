#pragma once

#include "runtime/runtime.h"
#include "task/task.h"

namespace trainer {

/// For each sample, its first view as the model saw it, coloured where the evidence for its
/// `outputs` lies. A video's frames are one below the other. Throws InputError for a model without
/// stages, as a scripted one is.
std::vector<Image> draw_heat_maps(Classifier& model, const Task& task, const HostBatch& batch,
                                  const at::Tensor& outputs, const Runtime& runtime);

}  // namespace trainer
