#include "config/timm_args.h"

#include <fmt/ranges.h>
#include <fmt/std.h>

#include <algorithm>
#include <cmath>

#include "config/keys.h"
#include "config/values.h"
#include "config/yaml.h"
#include "core/text.h"

namespace trainer {
namespace {

// timm's defaults where ours differ, for a file that lists only some flags.
const Json kTimmDefaults{
    {"batch_size", "128"},    {"weight_decay", "2e-5"},  {"sched", "cosine"},
    {"lr_base", "0.1"},       {"lr_cycle_decay", "0.5"}, {"warmup_lr", "1e-5"},
    {"min_lr", "0"},          {"epochs", "300"},         {"warmup_epochs", "5"},
    {"cooldown_epochs", "0"}, {"remode", "pixel"},       {"dist_bn", "reduce"},
    {"seed", "42"},           {"kd_temperature", "4"}};

// The flags whose key has another name. An empty name means that the flag has no matching key.
const std::map<std::string, std::string> kRenamedFlags{
    {"data", "data_loader.data_path"},
    {"data_dir", "data_loader.data_path"},
    {"model", "model.name"},
    {"validation_batch_size", "data_loader.vbatch_size"},
    {"drop_connect", "model.drop_path"},
    {"jsd_loss", "loss.jsd"},
    {"recovery_interval", "solver.recovery_steps"},
    {"distill_loss_weight", "distill.kd_alpha"},
    {"dataset", ""},
    {"torchscript", ""},
    {"model_kwargs", ""},
    {"resume", ""},
    {"tta", ""}};

// The values at which flags do nothing.
const std::map<std::string, std::string> kIdleValues{{"train_split", "train"},
                                                     {"val_split", "validation"},
                                                     {"lr_k_decay", "1.0"},
                                                     {"val_interval", "1"},
                                                     {"worker_seeding", "all"}};

bool is_off(const Json& value) {
  const std::string text = to_lower(values::text_of(value));
  return value.empty() || text.empty() || text == "false" || text == "none" ||
         parse_number<double>(text) == 0;
}

// Whether a flag played no part in the run's results.
bool is_idle(const std::string& flag, const Json& args) {
  const auto unless = [&](const char* switched, const std::vector<std::string>& flags) {
    const Json value = args.value(switched, Json());
    return is_off(value) && matches_any(flag, flags);
  };
  const auto idle_value = kIdleValues.find(flag);
  if (idle_value != kIdleValues.end())
    return matches(values::text_of(args[flag]), idle_value->second);
  return matches_any(flag,
                     {"device", "workers", "local_rank", "output", "experiment", "channels_last",
                      "pin_mem", "no_prefetcher", "use_multi_epochs_loader", "lr_noise_std"}) ||
         unless("amp", {"amp_dtype"}) || unless("kd_model_name", {"kd_*"}) ||
         unless("naflex_loader", {"naflex_*"}) || unless("train_img_sizes", {"train_size_*"}) ||
         unless("bce_loss", {"bce_*"}) ||
         (flag.starts_with("lr_base") && !is_off(args.value("lr", Json()))) ||
         (flag == "img_size" && !is_off(args.value("input_size", Json()))) ||
         (args["sched"] == "wsd" ? flag.starts_with("lr_cycle_") : flag == "lr_decay_fn") ||
         (flag == "decay_milestones" && args["sched"] != "multistep");
}

const Key* key_of(const std::string& flag) {
  if (const auto renamed = kRenamedFlags.find(flag); renamed != kRenamedFlags.end())
    return find_key(renamed->second);
  const auto found = std::ranges::find(all_keys(), flag, &Key::leaf);
  return found == all_keys().end() || found->section() == "video" ? nullptr : &*found;
}

// timm counts wsd's decay in epochs or, below 1, as a share of those after the warm-up.
void convert_wsd_length(Config& config, const fs::path& origin) {
  Config::Solver& solver = config.solver;
  const int span = solver.epochs - (solver.warmup_prefix ? 0 : solver.warmup_epochs);
  double epochs = std::exchange(solver.decay_epochs, Config{}.solver.decay_epochs);
  if (epochs < 1) epochs *= span;
  if (!solver.sched_on_updates) epochs = std::nearbyint(epochs);
  if (epochs <= 0 || epochs > span) {
    throw InputError("{} has wsd decay over {:g} epochs, but {} follow the warm-up", origin, epochs,
                     span);
  }
  solver.wsd_decay = std::max(epochs / solver.epochs, find_key("solver.wsd_decay")->rule.low);
}

// `given` are the words after the flag, up to the next one.
std::optional<std::string> answer_flag(std::string flag, std::vector<std::string> given) {
  // Besides the short ones, these have a key that a saved run must not carry over.
  static const std::map<std::string, std::string> others{
      {"-b", "data_loader.batch_size"}, {"-vb", "data_loader.vbatch_size"},
      {"-j", "data_loader.workers"},    {"--resume", "model.resume"},
      {"--tta", "augmentation.tta"},    {"--model-kwargs", "model.model_kwargs"}};
  if (const size_t equals = flag.find('='); equals != std::string::npos) {
    given = {flag.substr(equals + 1)};
    flag.resize(equals);
  }
  if (matches_any(flag, {"--config", "-c", "--output", "--experiment"}))
    return flag + ", write --folder DIR";
  std::string name = flag.substr(std::min(flag.find_first_not_of('-'), flag.size()));
  std::ranges::replace(name, '-', '_');
  const Key* key = others.contains(flag) ? find_key(others.at(flag)) : key_of(name);
  if (key == nullptr) return std::nullopt;
  const Json usual = key->get(Config{});
  std::string value = given.empty() ? "VALUE" : given[0];
  if (usual.is_boolean() || (given.empty() && name == "channels_last")) value = "true";
  if (usual.is_array() && !given.empty()) value = fmt::format("[{}]", fmt::join(given, ","));
  return fmt::format("{}, write {}={}", flag, key->name, shell_word(value));
}

}  // namespace

std::optional<std::string> answer_timm_flags(std::span<const std::string> unknown,
                                             std::span<const std::string> arguments) {
  const auto is_flag = [](const std::string& word) {
    return word.starts_with('-') && !parse_number<double>(word);
  };
  std::vector<std::string> answers;
  for (auto word = arguments.begin(); word != arguments.end(); ++word) {
    if (!is_flag(*word) || std::ranges::count(unknown, *word) == 0) continue;
    if (auto answer =
            answer_flag(*word, {word + 1, std::find_if(word + 1, arguments.end(), is_flag)}))
      answers.push_back(to_valid_utf8(*answer));
  }
  if (answers.empty()) return std::nullopt;
  return fmt::format("timm's flags are config keys here. For {}", fmt::join(answers, "; for "));
}

ConvertedArgs convert_timm_args(std::string_view bytes, const fs::path& origin) {
  const YAML::Node root = parse_yaml(bytes, origin);
  if (!root.IsMap() || !root["model"] || !root["model"].IsScalar())
    throw InputError("{} is not the args.yaml of a timm run: it names no model", origin);
  Json args = kTimmDefaults;
  for (const auto& entry : root) {
    const bool is_mapping = entry.second.IsMap() && entry.second.size() > 0;
    if (args.size() > 1000) throw InputError("{} has more than 1000 flags", origin);
    args[entry.first.Scalar()] = is_mapping ? Json("{...}") : as_written(entry.second);
  }
  const bool is_wsd = args["sched"] == "wsd";
  if (args["decay_epochs"].is_null()) args["decay_epochs"] = is_wsd ? "0.2" : "90";
  if (is_wsd && args["lr_decay_fn"].is_null()) args["lr_decay_fn"] = "1-sqrt";

  ConvertedArgs result;
  for (const auto& [flag, value] : args.items()) {
    const Key* key = key_of(flag);
    const bool blank = value.is_null() || (value.is_string() && value.get<std::string>().empty());
    if (blank || is_idle(flag, args) || (key == nullptr && is_off(value))) continue;
    const std::string shown = to_valid_utf8(flag + ": " + values::text_of(value).substr(0, 200));
    try {
      if (key == nullptr) throw InputError("there is no such key");
      key->set(result.config, value, ".");
      // Without these, the optimizer and the hub would decide.
      if (flag == "opt_eps" || flag == "pretrained") result.config.origins[key->name] = origin;
    } catch (const InputError& error) {
      result.left_out.push_back(fmt::format("{} ({})", shown, error.what()));
    }
  }
  Config& config = result.config;
  if (is_off(args.value("validation_batch_size", Json())))
    config.data_loader.vbatch_size = config.data_loader.batch_size;
  // Of the built-in families, only Swin has stochastic depth unless told otherwise.
  if (args.value("drop_path", Json()).is_null() && args.value("drop_connect", Json()).is_null() &&
      matches_any(config.model.name, {"swin_*", "*/swin_*"}))
    config.model.drop_path = 0.1;
  if (config.augmentation.aa.starts_with("rand")) config.augmentation.aa_flavor = AaFlavor::kTimm;
  if (is_wsd) convert_wsd_length(config, origin);
  if (config.solver.sched == ScheduleKind::kTanh)
    result.left_out.emplace_back("sched: tanh (ours falls a little earlier)");
  if (config.has_teacher() && is_off(args.value("distill_loss_weight", Json())))
    result.left_out.emplace_back("the weights of the two losses (set distill.kd_alpha)");
  return result;
}

ConvertedArgs read_timm_args(const fs::path& file) {
  return convert_timm_args(read_file(file, kMaxConfigBytes), file);
}

}  // namespace trainer
