#pragma once

#include "core/json.h"

// Transformers' config.json and preprocessor_config.json, said in the words of timm's card. They
// must hold no nulls. These throw InputError, or nlohmann's error for a value of the wrong type.
namespace trainer {

inline bool is_transformers_config(const nlohmann::json& config) {
  return config.contains("model_type") && !config.contains("architecture");
}

/// Whether the config describes a model with a classification head.
bool classifies(const nlohmann::json& config);

/// Translates the config to timm's "architecture" and "model_args".
nlohmann::json timm_architecture(const nlohmann::json& config);

/// Builds timm's "pretrained_cfg". What `processor` leaves out takes the model's default.
nlohmann::json timm_preprocessing(const nlohmann::json& config, const nlohmann::json& processor);

}  // namespace trainer
