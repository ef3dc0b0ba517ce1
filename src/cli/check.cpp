#include "trainer/tools/check.h"

#include "cli/commands.h"
#include "tools/deep_check.h"

namespace trainer::cli {

Action check_command(CLI::App& command) {
  const auto arguments = std::make_shared<ExperimentArguments>();
  arguments->declare(command);
  const CLI::Option* deep = command.add_flag(
      "--deep", "Also find near copies, suspect labels and outliers, by the images' features");
  return [arguments, deep] {
    (deep->count() > 0 ? check_deeply : check_experiment)(arguments->load(), print_line);
    print_line("Ready to train.");
    return 0;
  };
}

}  // namespace trainer::cli
