#include "cli/commands.h"
#include "core/log.h"
#include "infer/inference.h"

namespace trainer::cli {

Action eval_command(CLI::App& command) {
  struct Arguments : ExperimentArguments {
    std::string predictions;
    std::string data;
    std::string split;
  };
  const auto arguments = std::make_shared<Arguments>();
  arguments->declare_weights(command);
  arguments->declare(command);
  command.add_option("--predictions", arguments->predictions, "Write a CSV row for each sample")
      ->type_name("FILE");
  const std::map<std::string, Split> splits{
      {"train", Split::kTrain}, {"val", Split::kVal}, {"test", Split::kTest}};
  CLI::Option* split = command
                           .add_option("--split", arguments->split,
                                       "By default val; for videos, test if there is one")
                           ->check(CLI::IsMember(splits));
  command.add_option("--data", arguments->data, "A labelled folder or table to score instead")
      ->type_name("PATH")
      ->excludes(split);

  return [arguments, splits] {
    const Launch launch = Launch::from_environment();
    init_logging(launch.rank);
    Request request{
        .job = Request::Job::kEvaluate, .weights = arguments->weights, .data = arguments->data};
    if (!arguments->split.empty()) request.split = splits.at(arguments->split);
    const Scores scores = evaluate_trained(arguments->load(launch.rank == 0), request, launch,
                                           arguments->predictions);
    if (launch.rank == 0) print_line(Json(scores).dump());
    return 0;
  };
}

}  // namespace trainer::cli
