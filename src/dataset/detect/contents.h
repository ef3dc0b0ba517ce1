#pragma once

#include "config/config.h"
#include "core/label_kind.h"
#include "dataset/detect/tree.h"

namespace trainer {

/// Finds which files of the data's folder are samples: loose or in archives, images or videos, and
/// neither masks nor a second copy. Sets the keys that say so. Returns nothing where no more is to
/// be found out, as for shards. Throws InputError.
std::optional<DataTree> survey_contents(Config& config, LabelKind labels, bool may_choose_medium);

}  // namespace trainer
