#include <iostream>

#include "cli/commands.h"
#include "core/table.h"
#include "core/text.h"
#include "infer/file_predictor.h"

namespace trainer::cli {
namespace {

struct PredictionFormat {
  bool csv = false;
  /// 0 is 5, or 1 in CSV.
  int top_count = 0;
  bool logits = false;
};

class PredictionPrinter {
 public:
  PredictionPrinter(const Task& task, PredictionFormat format) : task_(task), format_(format) {
    if (format.top_count == 0) format_.top_count = format.csv ? 1 : 5;
  }

  void operator()(const FilePrediction& prediction) {
    const auto& [file, outputs, more] = prediction;
    const Answer answer = task_.answer(outputs, format_.top_count);
    if (format_.csv) return print_rows(file, answer.rows, more);
    Json line{{"path", to_valid_utf8(file)}};
    line.update(answer.fields);
    line.update(more);
    if (format_.logits) line["logits"] = std::vector(outputs.begin(), outputs.end());
    print_line(line.dump());
  }

 private:
  void print_rows(const std::string& file, const std::vector<std::string>& rows, const Json& more) {
    if (!std::exchange(has_header_, true)) {
      std::string header = "path," + task_.answer_header();
      for (const auto& field : more.items()) header += ',' + field.key();
      print_line(header);
    }
    for (const std::string& row : rows) {
      std::string line = fmt::format("{},{}", csv_text(file), row);
      for (const auto& [name, value] : more.items()) {
        line += ',';
        if (name == "confidence" && &row != rows.data()) continue;  // it is the top class's
        line += value.is_string() ? csv_text(value.get<std::string>())
                                  : fmt::format("{:.6g}", value.get<float>());
      }
      print_line(line);
    }
  }

  const Task& task_;
  PredictionFormat format_;
  bool has_header_ = false;
};

// Each line gets one line of JSON, so that a program that waits for it never hangs. Returns how
// many files were unreadable.
int64_t answer_each_line(FilePredictor& predictor, PredictionPrinter& print, bool prints_errors) {
  int64_t unreadable = 0;
  for (std::string path; std::getline(std::cin, path);) {
    if (path.ends_with('\r')) path.pop_back();
    const std::vector<Unreadable> failures =
        path.empty() ? std::vector<Unreadable>{{0, "the line is blank"}}
                     : predictor.predict({{}, {path}, {0}}, std::ref(print));
    if (failures.empty()) continue;
    if (!path.empty()) ++unreadable;
    if (prints_errors)
      print_line(
          Json{{"path", to_valid_utf8(path)}, {"error", to_valid_utf8(failures[0].reason)}}.dump());
  }
  return unreadable;
}

}  // namespace

Action predict_command(CLI::App& command) {
  struct Arguments : ExperimentArguments {
    PredictionFormat format;
    std::string heat_maps;
    std::string page;
  };
  const auto arguments = std::make_shared<Arguments>();
  arguments->declare_weights(command);
  arguments->declare(command, "paths",
                     fmt::format("{}. With -, each line of standard input is a file", kPathsHelp));
  command
      .add_option("--topk", arguments->format.top_count, "How many classes to list: 5, or 1 in CSV")
      ->check(CLI::Range(1, 10'000'000));
  CLI::Option* logits =
      command.add_flag("--logits", arguments->format.logits, "Also print all logits");
  command.add_flag("--csv", arguments->format.csv, "Print CSV, with a row for each file and rank")
      ->excludes(logits);
  command
      .add_option("--heatmap", arguments->heat_maps,
                  "Draw where the model looked, into this folder")
      ->type_name("DIR");
  command
      .add_option("--page", arguments->page,
                  "Also write a page on which to label up to 500 of the pictures")
      ->type_name("FILE");

  return [arguments] {
    const std::vector<std::string> paths = arguments->take_paths();
    const bool serves = std::ranges::count(paths, "-") > 0;
    if (serves && (paths.size() > 1 || !arguments->page.empty()))
      throw InputError(
          "- reads the paths from standard input, and takes no other path and no --page");
    const Config config = arguments->load();
    FilePredictor predictor(config, arguments->weights, arguments->heat_maps);
    PredictionPrinter print(predictor.task(), arguments->format);
    const int64_t unreadable =
        serves ? answer_each_line(predictor, print, /*prints_errors=*/!arguments->format.csv)
               : std::ssize(predictor.predict(list_files(paths, predictor.loading(), config),
                                              std::ref(print), arguments->page));
    if (unreadable > 0)
      throw InputError("{} of the files could not be read; they are listed above", unreadable);
    return 0;
  };
}

}  // namespace trainer::cli
