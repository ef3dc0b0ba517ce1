#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "config/schema.h"
#include "core/error.h"
#include "core/files.h"
#include "trainer/config/choices.h"

namespace trainer {

/// The content of config.yaml as plain, validated values. The keys are in schema.h.
struct Config {
  using Text = std::string;
  using Texts = std::vector<std::string>;
  using Path = fs::path;
  using Numbers = std::vector<double>;

  // clang-format off
#define TRAINER_MEMBER(type, name, fallback, rule, help) type name = fallback;
  TRAINER_TOP_KEYS(TRAINER_MEMBER)
  struct DataLoader { TRAINER_DATA_LOADER_KEYS(TRAINER_MEMBER) } data_loader;
  struct Model { TRAINER_MODEL_KEYS(TRAINER_MEMBER) } model;
  struct BatchNorm { TRAINER_BN_KEYS(TRAINER_MEMBER) } bn;
  struct Augmentation { TRAINER_AUGMENTATION_KEYS(TRAINER_MEMBER) } augmentation;
  struct Loss { TRAINER_LOSS_KEYS(TRAINER_MEMBER) } loss;
  struct Solver { TRAINER_SOLVER_KEYS(TRAINER_MEMBER) } solver;
  struct Eval { TRAINER_EVAL_KEYS(TRAINER_MEMBER) } eval;
struct Finetune { TRAINER_FINETUNE_KEYS(TRAINER_MEMBER) } finetune;
  struct Distill { TRAINER_DISTILL_KEYS(TRAINER_MEMBER) } distill;
  struct Video { TRAINER_VIDEO_KEYS(TRAINER_MEMBER) } video;
#undef TRAINER_MEMBER
  // clang-format on

  static constexpr std::string_view kCommandLine = "command line";

  fs::path folder;
  /// Where each key was set: "exp/config.yaml:12", or kCommandLine.
  std::map<std::string, std::string, std::less<>> origins;
  /// --restart: the folder's run is set aside rather than resumed.
  bool restarts = false;

  /// Returns a message prefix that locates the key, such as "exp/config.yaml:12: solver.lr".
  std::string locate(std::string_view key) const;
  bool set_on_command_line(std::string_view key) const;
  bool has_default(std::string_view key) const;
  /// Whether the user set the key, even if to its default.
  bool was_given(std::string_view key) const { return origins.contains(key) || !has_default(key); }
  bool is_video() const { return video.num_frames > 0; }
  bool keeps_teacher_outputs() const {
    return has_teacher() && (distill.keep_outputs || !distill.unlabelled.empty());
  }
  bool has_teacher() const {
    return !distill.kd_model_name.empty() || !distill.teacher_checkpoint.empty() ||
           !distill.teacher_torchscript.empty();
  }

  template <class... Args>
  [[noreturn]] void refuse(std::string_view key, fmt::format_string<Args...> format,
                           Args&&... args) const {
    throw InputError("{}: {}", locate(key), fmt::format(format, std::forward<Args>(args)...));
  }
};

/// Reads `folder`/config.yaml and applies `section.key=value` overrides. Throws InputError.
Config load_config(const fs::path& folder, const std::vector<std::string>& overrides = {});

/// Parses the text of a config.yaml and applies the overrides. Throws InputError.
Config parse_config(const std::string& yaml, const fs::path& folder,
                    const std::vector<std::string>& overrides = {});

/// Applies section.key=value, without checking it against the other keys. Throws InputError.
void apply_override(Config& config, const std::string& assignment);

}  // namespace trainer
