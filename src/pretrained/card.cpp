#include "pretrained/card.h"

#include "config/combinations.h"
#include "config/keys.h"
#include "core/text.h"
#include "pretrained/transformers_card.h"

namespace trainer {
namespace {

// Ordered by key, since the ordered kind takes quadratic time on a large object.
using CardJson = nlohmann::json;

// A copy or a dump of a deep tree would overflow the stack.
bool is_flat(const CardJson& value) { return std::ranges::all_of(value, &CardJson::is_primitive); }

const CardJson& section_of(const CardJson& card, const char* name) {
  static const CardJson empty = CardJson::object();
  return card.contains(name) && card[name].is_object() ? card[name] : empty;
}

// The card's values are read as keys are, and so are checked as the user's would be.
void set_from_card(Config& keys, const std::string& name, const CardJson& value) {
  const auto text_of = [](const CardJson& item) {
    return item.is_string() ? item.get<std::string>() : item.dump();
  };
  if (value.is_null() || !is_flat(value)) return;
  Json written = value.is_primitive() ? Json(text_of(value)) : Json::array();
  for (size_t i = 0; value.is_array() && i < value.size(); ++i) {
    const bool counts_frames = i == 1 && value.size() == 4 && name == "augmentation.input_size";
    if (!counts_frames) written.push_back(text_of(value[i]));
  }
  Origins().blaming(name, [&] { find_key(name)->set(keys, written, {}); });
}

void apply_arguments(const CardJson& arguments, Config& keys, Card& card) {
  for (const auto& [name, value] : arguments.items()) {
    // The head's size is that of its tensors, and dropout does not change what the weights compute.
    if (value.is_null() || name == "num_classes" || matches(name, "*drop*_rate")) continue;
    if (name == "global_pool") {
      set_from_card(keys, "model.gp", value);
    } else if (name == "in_chans") {
      set_from_card(keys, "model.in_chans", value);
      card.input.channels = keys.model.in_chans;
    } else if (name == "img_size") {
      Config size;
      set_from_card(size, value.is_array() ? "augmentation.input_size" : "augmentation.img_size",
                    value);
      card.input.size = input_spec(size).size;
    } else if (name == "tubelet_size") {
      set_from_card(keys, "video.tubelet_size", value);
      card.tubelet = keys.video.tubelet_size;
    } else if (card.arguments.size() < 100) {
      card.arguments[name] = is_flat(value) ? Json(value) : Json("...");
    }
  }
  card.pool = keys.model.gp;
}

Json flat_entries(const CardJson& section) {
  Json entries = Json::object();
  for (const auto& [name, value] : section.items()) {
    if (is_flat(value) && entries.size() < 100) entries[name] = value;
  }
  return entries;
}

// So that every number fits an int. One that is this large and matters is refused later.
CardJson with_bounded_numbers(CardJson json) {
  constexpr int kLargest = 1'000'000'000;
  for (std::vector<CardJson*> waiting{&json}; !waiting.empty();) {
    CardJson& value = *waiting.back();
    waiting.pop_back();
    if (value.is_number() && std::abs(value.get<double>()) > kLargest) value = kLargest;
    if (!value.is_structured()) continue;
    for (CardJson& inner : value) waiting.push_back(&inner);
  }
  return json;
}

CardJson in_timms_words(CardJson written, std::string_view processor, const fs::path& origin) {
  try {
    const CardJson config = with_bounded_numbers(std::move(written));
    CardJson card = timm_architecture(config);
    card["pretrained_cfg"] =
        timm_preprocessing(config, with_bounded_numbers(CardJson::parse(processor)));
    return card;
  } catch (const InputError& error) {
    throw InputError("cannot use {}: {}", origin, error.what());
  } catch (const CardJson::exception& error) {
    throw InputError("cannot use {} or the preprocessing beside it: {}", origin,
                     to_valid_utf8(error.what()));
  }
}

CardOutputs transformers_outputs(const CardJson& config) {
  if (!classifies(config)) return {};
  const CardJson& names = section_of(config, "id2label");
  CardOutputs outputs;
  for (size_t i = 0; i < names.size(); ++i) {
    const auto name = names.find(std::to_string(i));
    if (name == names.end() || !name->is_string()) return {};
    outputs.classes.push_back(*name);
  }
  // These stand in for names that nobody gave.
  if (!names.empty() && outputs.classes[0] == "LABEL_0") outputs.classes.clear();
  for (const auto& [problem, task] :
       {std::pair{"multi_label_classification", "multilabel"}, {"regression", "regression"}}) {
    if (config.contains("problem_type") && config["problem_type"] == problem)
      outputs.task = {task, outputs.classes};
  }
  return outputs;
}

}  // namespace

bool is_transformers_card(const fs::path& file) {
  return is_transformers_config(
      CardJson::parse(read_file(file, kMaxCardBytes), nullptr, /*allow_exceptions=*/false));
}

Card parse_card(std::string_view text, const fs::path& origin, std::string_view processor) {
  CardJson json = CardJson::parse(text, nullptr, /*allow_exceptions=*/false);
  if (is_transformers_config(json)) json = in_timms_words(std::move(json), processor, origin);
  if (!json.is_object() || !json.contains("architecture") || !json["architecture"].is_string())
    throw InputError(
        "{} is not the config.json of a timm model, nor of one from Transformers: it names no "
        "architecture",
        origin);
  Card card{json["architecture"]};
  const CardJson& input = json.contains("pretrained_cfg") ? json["pretrained_cfg"] : json;
  try {
    Config keys;
    for (const Key& key : all_keys()) {
      if (key.rule.has(Trait::kOnCard) && input.contains(key.leaf()))
        set_from_card(keys, key.name, input[key.leaf()]);
    }
    check_combinations(keys);
    card.input = input_spec(keys);
    for (const char* section : {"model_args", "trainer_args"})
      apply_arguments(section_of(json, section), keys, card);
    if (card.input.channels == 2) throw InputError("model.in_chans: found 2, expected 1 or 3");
  } catch (const InputError& error) {
    throw InputError("{} has unusable preprocessing ({})", origin, error.what());
  }
  return card;
}

CardOutputs parse_card_outputs(std::string_view text, const fs::path& origin) {
  const CardJson json = CardJson::parse(text, nullptr, /*allow_exceptions=*/false);
  if (is_transformers_config(json)) return transformers_outputs(json);
  CardOutputs outputs;
  if (json.contains("label_names") && json["label_names"].is_array() &&
      std::ranges::all_of(json["label_names"], &CardJson::is_string))
    outputs.classes = json["label_names"];
  if (!json.contains("exported_by")) return outputs;
  outputs.decoding = flat_entries(section_of(json, "decoding"));
  const Json task = flat_entries(section_of(json, "task"));
  if (task.empty()) return outputs;
  try {
    outputs.task = TaskSpec::from(task, outputs.classes);
    if (task.value("standardized", Json()) == true) outputs.scale = outputs.task->scale;
  } catch (const InputError& error) {
    throw InputError("cannot use {}: {}", origin, error.what());
  }
  return outputs;
}

}  // namespace trainer
