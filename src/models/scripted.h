#pragma once

#include "core/files.h"
#include "trainer/models/classifier.h"

namespace trainer {

/// Loads the model in a file of torch.jit.script(model).save(), with its weights. This
/// runs the file's code. Throws InputError.
std::shared_ptr<Classifier> load_scripted_model(const fs::path& file);

}  // namespace trainer
