#pragma once

#include "trainer/core/json.h"

// Transformers' config.json and preprocessor_config.json, said in the words of timm's card. These
// throw InputError, or nlohmann's error for a value of the wrong type.
namespace trainer {

inline bool is_transformers_config(const nlohmann::json& config) {
  return config.contains("model_type") && !config.contains("architecture");
}

/// Whether it is of a model with a head.
bool classifies(const nlohmann::json& config);

/// "architecture" and "model_args".
nlohmann::json timm_architecture(const nlohmann::json& config);

/// "pretrained_cfg". What `processor` leaves out is as in the default of the config's model.
nlohmann::json timm_preprocessing(const nlohmann::json& config, const nlohmann::json& processor);

}  // namespace trainer
