#pragma once

#include "resolve/specs.h"

namespace trainer {

/// The teacher that `keys` name, as it must be to teach this student. Throws InputError.
TeacherSpec resolve_teacher(const Config& keys, const ModelSpec& student, const TaskSpec& task);

}  // namespace trainer
