#pragma once

#include <CLI/CLI.hpp>
#include <functional>
#include <string>
#include <vector>

#include "config/config.h"
#include "core/json.h"
#include "pretrained/weights.h"

namespace trainer::cli {

/// Runs a command after parsing, and returns the exit code.
using Action = std::function<int()>;

// Each of these declares its arguments on `command`, and returns the action that runs it.
Action train_command(CLI::App& command);
Action eval_command(CLI::App& command);
Action predict_command(CLI::App& command);
Action embed_command(CLI::App& command);
Action init_command(CLI::App& command);
Action models_command(CLI::App& command);
Action keys_command(CLI::App& command);
Action bench_command(CLI::App& command);
Action selftest_command(CLI::App& command);
Action check_command(CLI::App& command);
Action export_command(CLI::App& command);
Action report_command(CLI::App& command);
Action compare_command(CLI::App& command);

inline constexpr const char* kOverridesHelp = "Config overrides, such as solver.lr=0.1";
inline constexpr const char* kPathsHelp =
    "Image or video files, folders of them, and config overrides";

/// The arguments that commands share: --folder, config overrides and the choice of weights.
struct ExperimentArguments {
  std::string folder;
  std::vector<std::string> overrides;
  WeightsChoice weights;

  void declare(CLI::App& command, const std::string& positional = "overrides",
               const std::string& help = kOverridesHelp);
  /// Adds --checkpoint, which makes --folder optional, and --weights.
  void declare_weights(CLI::App& command);
  /// Moves the files and folders out of the overrides. Throws InputError if there is none.
  std::vector<std::string> take_paths();
  /// Loads the config with its overrides. Only rank 0 prints its warnings.
  Config load(bool warn = true) const;
};

/// Prints one line to stdout. Throws if it cannot be written.
void print_line(const std::string& line);

}  // namespace trainer::cli
