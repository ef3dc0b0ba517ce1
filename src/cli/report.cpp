#include "cli/commands.h"
#include "train/reporting.h"

namespace trainer::cli {

Action report_command(CLI::App& command) {
  const auto arguments = std::make_shared<ExperimentArguments>();
  arguments->declare(command);
  return [arguments] {
    print_line(rewrite_report(arguments->load().folder));
    return 0;
  };
}

}  // namespace trainer::cli
