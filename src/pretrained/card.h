#pragma once

#include "dataset/sample_list.h"
#include "models/spec.h"
#include "task/spec.h"

// The config.json of timm or Transformers, which describes the weights beside it.
namespace trainer {

struct Card {
  std::string architecture;
  /// Whatever the card does not state of the input is zero, empty or unset.
  InputSpec input{};
  GlobalPool pool = GlobalPool::kUnset;
  std::optional<int> tubelet{};
  /// The card's model_args that change the model and have no key of their own.
  Json arguments = Json::object();
};

/// What a card says of the weights' outputs, and of the pixels that they were trained on.
struct CardOutputs {
  /// The class names; empty if the card has none.
  ClassNames classes;
  /// Unset unless trainer exported it for another task than classification.
  std::optional<TaskSpec> task;
  /// The scale that the outputs are in.
  OutputScale scale;
  /// The decoding keys by their full name, which only trainer's own exports have.
  Json decoding = Json::object();
};

inline constexpr const char* kCardFile = "config.json";
inline constexpr size_t kMaxCardBytes = 16 << 20;

bool is_transformers_card(const fs::path& file);
/// Whether a config.json is timm's or Transformers', rather than some other program's.
bool is_card(const fs::path& file);
/// The files that may hold a Transformers model's preprocessing. None for any other card.
std::vector<std::string> processor_file_names(const fs::path& card);

/// Reads a card with the preprocessing beside it. Throws InputError.
Card read_card(const fs::path& file);

// `origin` is for messages, and `processor` is one of Transformers' files of preprocessing. These
// throw InputError.
Card parse_card(std::string_view text, const fs::path& origin, std::string_view processor = "{}");
CardOutputs parse_card_outputs(std::string_view text, const fs::path& origin);

}  // namespace trainer
