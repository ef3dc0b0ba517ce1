#pragma once

#include "core/files.h"

namespace trainer {

/// Draws an image folder of six shapes, in random colours and poses on noisy, cluttered grounds.
void draw_demo_data(const fs::path& data_path, int train_per_class, int val_per_class);

/// Draws class folders of short videos. Each shows a shape crossing the picture, and the classes
/// differ only in the order of the frames.
void draw_demo_videos(const fs::path& data_path, int train_per_class, int val_per_class);

}  // namespace trainer
