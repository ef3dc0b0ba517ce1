#include "pretrained/card.h"

#include <spdlog/spdlog.h>

#include "config/combinations.h"
#include "config/keys.h"
#include "core/folders.h"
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

// Null means absent, and every number comes to fit an int. One that is this large and matters is
// refused later.
CardJson tidied(CardJson json) {
  constexpr int kLargest = 1'000'000'000;
  for (std::vector<CardJson*> waiting{&json}; !waiting.empty();) {
    CardJson& value = *waiting.back();
    waiting.pop_back();
    if (value.is_number() && std::abs(value.get<double>()) > kLargest) value = kLargest;
    if (!value.is_structured()) continue;
    if (value.is_object()) {
      std::erase_if(value.get_ref<CardJson::object_t&>(),
                    [](const auto& entry) { return entry.second.is_null(); });
    }
    for (CardJson& inner : value) waiting.push_back(&inner);
  }
  return json;
}

CardJson parse_leniently(std::string_view text) {
  return CardJson::parse(text, nullptr, /*allow_exceptions=*/false);
}

// A file, and the section of it, that may hold a Transformers model's preprocessing.
struct ProcessorPlace {
  const char* file;
  std::string_view section;
};

// In the order in which Transformers prefers them. The first two are for videos only.
constexpr auto kProcessorPlaces =
    std::to_array<ProcessorPlace>({{"processor_config.json", "video_processor"},
                                   {"video_preprocessor_config.json", ""},
                                   {"processor_config.json", "image_processor"},
                                   {"preprocessor_config.json", ""}});

std::span<const ProcessorPlace> processor_places(const CardJson& config) {
  if (!is_transformers_config(config)) return {};
  return std::span(kProcessorPlaces).subspan(config["model_type"] == "videomae" ? 0 : 2);
}

CardJson in_timms_words(CardJson written, std::string_view processor, const fs::path& origin) {
  try {
    const CardJson config = tidied(std::move(written));
    CardJson card = timm_architecture(config);
    const CardJson whole = tidied(CardJson::parse(processor));
    const auto places = processor_places(config);
    const auto nested = std::ranges::find_if(places, [&](const ProcessorPlace& place) {
      return !place.section.empty() && whole.contains(place.section);
    });
    card["pretrained_cfg"] =
        timm_preprocessing(config, nested == places.end() ? whole : whole[nested->section]);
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
  return is_transformers_config(parse_leniently(read_file(file, kMaxCardBytes)));
}

bool is_card(const fs::path& file) {
  const CardJson json = parse_leniently(read_file(file, kMaxCardBytes));
  return json.contains("architecture") || is_transformers_config(json);
}

std::vector<std::string> processor_file_names(const fs::path& card) {
  std::vector<std::string> names;
  for (const ProcessorPlace& place :
       processor_places(parse_leniently(read_file(card, kMaxCardBytes)))) {
    if (std::ranges::count(names, place.file) == 0) names.emplace_back(place.file);
  }
  return names;
}

Card read_card(const fs::path& file) {
  const std::string text = read_file(file, kMaxCardBytes);
  const auto places = processor_places(parse_leniently(text));
  for (const auto& [name, section] : places) {
    if (!is_file(file.parent_path() / name)) continue;
    const std::string processor = read_file(file.parent_path() / name, kMaxCardBytes);
    // A damaged file is not passed over, but reported.
    const CardJson json = parse_leniently(processor);
    if (section.empty() || json.is_discarded() ||
        (json.contains(section) && !json[section].is_null()))
      return parse_card(text, file, processor);
  }
  Card card = parse_card(text, file);
  if (!places.empty()) {
    spdlog::warn("there is no {}, so the preprocessing is Transformers' default for such a model",
                 file.parent_path() / places.back().file);
  }
  return card;
}

Card parse_card(std::string_view text, const fs::path& origin, std::string_view processor) {
  CardJson json = parse_leniently(text);
  if (is_transformers_config(json)) json = in_timms_words(std::move(json), processor, origin);
  if (!json.is_object() || !json.contains("architecture") || !json["architecture"].is_string())
    throw InputError(
        "{} is not the config.json of a timm model, nor of one from Transformers: it names no "
        "architecture",
        origin);
  Card card{json["architecture"]};
  const CardJson& input = json["pretrained_cfg"].is_object() ? json["pretrained_cfg"] : json;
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
  const CardJson json = parse_leniently(text);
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
