#pragma once

#include "models/spec.h"
#include "trainer/dist/group.h"

namespace trainer {

/// Where a model computes, and the ranks that it may share BatchNorm's statistics with.
struct Placement {
  at::Device device;
  at::MemoryFormat format;
  Group group;
};

/// Builds the model of a completed spec, ready to run. It has fresh weights, or a script's own.
std::shared_ptr<Classifier> build_model(const ModelSpec& spec, const Placement& placement);

/// Builds the architecture alone, with undefined weights. A script keeps its own.
std::shared_ptr<Classifier> bare_model(const ModelSpec& spec, int64_t classes);

/// Runs a scripted model once, to count its outputs. Throws InputError if it cannot take the input.
int scripted_outputs(const ModelSpec& spec, Classifier& model);

}  // namespace trainer
