#include "cli/commands.h"
#include "trainer/core/log.h"

namespace trainer::cli {

Action eval_command(CLI::App& command) {
  struct Arguments : ExperimentArguments {
    std::string predictions;
  };
  const auto arguments = std::make_shared<Arguments>();
  arguments->declare_weights(command);
  arguments->declare(command);
  command.add_option("--predictions", arguments->predictions, "Write a CSV row for each sample")
      ->type_name("FILE");

  return [arguments] {
    const Launch launch = Launch::from_environment();
    init_logging(launch.rank);
    const Scores scores = evaluate_weights(arguments->load(launch.rank == 0), arguments->weights,
                                           launch, arguments->predictions);
    if (launch.rank == 0) print_line(Json(scores).dump());
    return 0;
  };
}

}  // namespace trainer::cli
