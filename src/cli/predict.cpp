#include "cli/commands.h"
#include "core/table.h"
#include "core/text.h"
#include "infer/inference.h"

namespace trainer::cli {
namespace {

// The headings and the cells of these fields, each after a comma.
std::pair<std::string, std::string> last_columns(const Json& fields) {
  std::string headings;
  std::string cells;
  for (const auto& [name, value] : fields.items()) {
    headings += ',' + name;
    cells += ',' + (value.is_string() ? csv_text(value.get<std::string>())
                                      : fmt::format("{:.6g}", value.get<float>()));
  }
  return {headings, cells};
}

}  // namespace

Action predict_command(CLI::App& command) {
  struct Arguments : ExperimentArguments {
    bool csv = false;
    int top_count = 5;
    bool logits = false;
    std::string heat_maps;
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
  command
      .add_option("--heatmap", arguments->heat_maps,
                  "Draw where the model looked, into this folder")
      ->type_name("DIR");

  return [arguments] {
    const std::vector<std::string> paths = arguments->take_paths();
    bool first = true;
    const auto print = [&](const FilePrediction& prediction) {
      const auto& [file, outputs, task, more] = prediction;
      const std::string path = to_valid_utf8(file);
      const Answer answer = task.answer(outputs, arguments->top_count);
      if (arguments->csv) {
        const auto [headings, cells] = last_columns(more);
        if (std::exchange(first, false)) print_line("path," + task.answer_header() + headings);
        for (const std::string& row : answer.rows)
          print_line(fmt::format("{},{}{}", csv_text(path), row, cells));
        return;
      }
      Json line{{"path", path}};
      line.update(answer.fields);
      line.update(more);
      if (arguments->logits) line["logits"] = std::vector(outputs.begin(), outputs.end());
      print_line(line.dump());
    };
    const int64_t unreadable =
        predict_files(arguments->load(), arguments->weights, paths, print, arguments->heat_maps);
    if (unreadable > 0)
      throw InputError("{} of the files could not be read; they are listed above", unreadable);
    return 0;
  };
}

}  // namespace trainer::cli
