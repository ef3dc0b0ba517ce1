#pragma once

#include "setup/specs.h"

// Between keys and specs, value for value. This is where a new key is passed on.
namespace trainer {

ComputeSpec compute_spec(const Config& config);
InputSpec input_spec(const Config& config);
ModelSpec model_spec(const Config& config);
DecodeOptions decode_options_of(const Config::DataLoader& data);
DataSpec data_spec(const Config& config);
VideoOptions video_spec(const Config& config);
LoaderSpec loader_spec(const Config& config);
/// Without the teacher, who has to be resolved.
SolverSpec solver_spec(const Config& config);
RunSpec run_spec(const Config& config);

// These write what was left open back into the keys, for the record.
void record(Config& config, const ModelSpec& model);
void record(Config& config, const ComputeSpec& compute);

}  // namespace trainer
