#include "tools/check/check.h"

#include "cli/commands.h"

namespace trainer::cli {

Action check_command(CLI::App& command) {
  const auto arguments = std::make_shared<ExperimentArguments>();
  arguments->declare(command);
  const CLI::Option* deep = command.add_flag(
      "--deep", "Also find near copies, suspect labels and outliers, by the images' features");
  return [arguments, deep] {
    check_experiment(arguments->load(), deep->count() > 0, print_line);
    print_line("Ready to train.");
    return 0;
  };
}

}  // namespace trainer::cli
