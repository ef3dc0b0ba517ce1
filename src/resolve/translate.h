#pragma once

#include "dataset/spec.h"
#include "report/pages.h"
#include "resolve/specs.h"
#include "task/task.h"

// From keys to specs, value for value. This is where a new key is passed on.
namespace trainer {

/// Throws InputError if there is no such task.
const TaskEntry& task_of(const Config& config);
ProgressiveResize progression_of(const Config& config);
TrainInterpolation train_interpolation_of(const Config& config, const InputSpec& input);
DecodeOptions decode_options_of(const Config::DataLoader& data);

ComputeSpec compute_spec(const Config& config);
/// What the keys ask for, before the card and the registry complete it.
ModelSpec model_spec(const Config& config);
DataSpec data_spec(const Config& config);
/// This overload also passes on the model's number of outputs, which a video list needs.
DataSpec data_spec(const Config& config, const ModelSpec& model);
LoaderSpec loader_spec(const Config& config, const InputSpec& input);
/// Leaves out the teacher, and the class weights that follow from the data. `lr` stands for
/// solver.lr.
SolverSpec solver_spec(const Config& config, double lr, GlobalPool pool = GlobalPool::kUnset);
RunSpec run_spec(const Config& config);
/// `classes` must outlive it.
Labelling labelling_of(const Config& config, const ClassNames& classes);

}  // namespace trainer
