
#include <algorithm>
#include <cstdio>
#include <cstring>

#include "cli/commands.h"

#include <unistd.h>
#include "core/log.h"
#include "core/text.h"

namespace trainer::cli {
namespace {

// "solver.lr=1" is an override, but "photos/size=2.jpg" and any existing file are not.
bool is_override(const std::string& argument) {
  std::error_code error;
  return argument.find('=') < argument.find('/') && !fs::exists(argument, error);
}

}  // namespace

void ExperimentArguments::declare(CLI::App& command, const std::string& positional,
                                  const std::string& help) {
  command.add_option("--folder", folder, "The experiment folder, which holds config.yaml")
      ->type_name("DIR");
  command.add_option(positional, overrides, help);
}

std::vector<std::string> ExperimentArguments::take_paths() {
  const auto rest = std::ranges::stable_partition(overrides, is_override);
  std::vector<std::string> paths(rest.begin(), rest.end());
  overrides.erase(rest.begin(), rest.end());
  if (paths.empty()) throw InputError("name at least one image file or folder");
  return paths;
}

Config ExperimentArguments::load(bool warn) const {
  if (folder.empty() && !weights.file.empty()) return parse_config("", ".", overrides);
  if (folder.empty()) throw InputError("--folder is required; `trainer --help` shows how to start");
  std::optional<QuietLog> quiet;
  if (!warn) quiet.emplace();
  return load_config(folder, overrides);
}

void ExperimentArguments::declare_weights(CLI::App& command) {
  command
      .add_option_function<std::string>(
          "--checkpoint", [&](const std::string& file) { weights.file = file; },
          "A snapshot, a .pth or safetensors file, or a folder from the hub; by default the best "
          "snapshot")
      ->type_name("FILE");
  command
      .add_option_function<std::string>(
          "--weights", [&](const std::string& which) { weights.ema = which == "ema"; },
          "Which of the file's weights; by default those that scored better")
      ->check(CLI::IsMember({"model", "ema"}));
}

void print_line(const std::string& line) {
  if (std::puts((isatty(STDOUT_FILENO) != 0 ? without_controls(line) : line).c_str()) < 0 ||
      std::fflush(stdout) != 0)
    throw Error("cannot write to stdout: {}", std::strerror(errno));
}

}  // namespace trainer::cli
