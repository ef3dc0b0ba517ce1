#include "cli/commands.h"
#include "infer/inference.h"
#include "trainer/core/table.h"
#include "trainer/core/text.h"

namespace trainer::cli {

Action predict_command(CLI::App& command) {
  struct Arguments : ExperimentArguments {
    bool csv = false;
    int top_count = 5;
    bool logits = false;
  };
  const auto arguments = std::make_shared<Arguments>();
  arguments->declare_weights(command);
  arguments->declare(command, "paths", kPathsHelp);
  command.add_option("--topk", arguments->top_count, "How many classes to list")
      ->check(CLI::Range(1, 10'000'000))
      ->capture_default_str();
  CLI::Option* logits = command.add_flag("--logits", arguments->logits, "Also print all logits");
  command.add_flag("--csv", arguments->csv, "Print CSV, with a row for each file and rank")
      ->excludes(logits);

  return [arguments] {
    const std::vector<std::string> paths = arguments->take_paths();
    bool first = true;
    const auto print = [&](const std::string& file, std::span<const double> outputs,
                           const Task& task) {
      const std::string path = to_valid_utf8(file);
      const Answer answer = task.answer(outputs, arguments->top_count);
      if (arguments->csv) {
        if (std::exchange(first, false)) print_line("path," + task.answer_header());
        for (const std::string& row : answer.rows) print_line(csv_text(path) + ',' + row);
        return;
      }
      Json line{{"path", path}};
      line.update(answer.fields);
      if (arguments->logits) line["logits"] = std::vector(outputs.begin(), outputs.end());
      print_line(line.dump());
    };
    const int64_t unreadable = predict_files(arguments->load(), arguments->weights, paths, print);
    if (unreadable > 0)
      throw InputError("{} of the files could not be read; they are listed above", unreadable);
    return 0;
  };
}

}  // namespace trainer::cli
