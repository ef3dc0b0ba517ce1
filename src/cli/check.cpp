#include "trainer/tools/check.h"

#include "cli/commands.h"

namespace trainer::cli {

Action check_command(CLI::App& command) {
  const auto arguments = std::make_shared<ExperimentArguments>();
  arguments->declare(command);
  return [arguments] {
    check_experiment(arguments->load(), print_line);
    print_line("Ready to train.");
    return 0;
  };
}

}  // namespace trainer::cli
