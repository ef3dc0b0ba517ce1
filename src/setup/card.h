#pragma once

#include "setup/specs.h"

// timm's config.json, which describes the weights beside it.
namespace trainer {

struct Card {
  std::string architecture;
  /// What it leaves open is zero, empty or unset.
  InputSpec input{};
  GlobalPool pool = GlobalPool::kUnset;
  /// Those of its model_args that change the model in a way that no key can, as "name: value".
  std::vector<std::string> foreign_arguments{};
};

/// What it says of the weights' outputs, and of the pixels that they were trained on.
struct CardOutputs {
  /// Empty if it does not name them.
  ClassNames classes;
  /// Unset unless trainer exported it for another task than classification.
  std::optional<TaskSpec> task;
  /// The scale that the outputs are in.
  OutputScale scale;
  /// Keys by their full name, from trainer's own exports.
  Json decoding = Json::object();
};

// `origin` is for messages. These throw InputError.
Card parse_card(std::string_view text, const fs::path& origin);
CardOutputs parse_card_outputs(std::string_view text, const fs::path& origin);

}  // namespace trainer
