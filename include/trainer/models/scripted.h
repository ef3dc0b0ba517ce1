#pragma once

#include "trainer/core/files.h"
#include "trainer/models/classifier.h"

namespace trainer {

/// The model in a file of torch.jit.script(model).save(), with the weights that it has there. This
/// runs the file's code. Throws InputError.
std::shared_ptr<Classifier> load_scripted_model(const fs::path& file);

}  // namespace trainer
