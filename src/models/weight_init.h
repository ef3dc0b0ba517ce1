#pragma once

#include "trainer/models/classifier.h"

namespace trainer {

/// Draws the weights of convolutions and linear layers again, in one of Zen-NAS's ways.
void apply_weight_init(Classifier& model, WeightInit init);

/// Multiplies the head's weights by `scale`, and adds `shift` to its bias.
void adjust_head(const Classifier& model, double scale, double shift);

}  // namespace trainer
