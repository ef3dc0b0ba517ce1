#pragma once

#include "config/config.h"
#include "core/label_kind.h"

namespace trainer {

/// Surveys a data set as it was downloaded: `data` is its folder, or a table in that. Sets the keys
/// that say where the splits and labels are, except those that were given, and logs any doubt.
/// `labels` is the kind that the config's task takes. With `may_choose_medium`, videos make the
/// config one for videos. Throws InputError.
void survey_layout(Config& config, LabelKind labels, const fs::path& data, bool may_choose_medium);

}  // namespace trainer
