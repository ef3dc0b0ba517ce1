#include <algorithm>
#include <numeric>

#include "cli/commands.h"
#include "trainer/core/table.h"
#include "trainer/core/text.h"

namespace trainer::cli {
namespace {

Json to_json(const Prediction& prediction, size_t top_count, bool with_logits) {
  std::vector<size_t> order(prediction.logits.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater{},
                           [&](size_t index) { return prediction.logits[index]; });
  order.resize(std::min(top_count, order.size()));

  Json line{{"path", to_valid_utf8(prediction.path)}};
  for (const size_t index : order) {
    line["top"].push_back({{"index", index},
                           {"label", prediction.labels[index]},
                           {"prob", prediction.probabilities[index]}});
  }
  if (with_logits) line["logits"] = prediction.logits;
  return line;
}

std::string to_csv(const Json& line) {
  std::vector<std::string> rows;
  for (const Json& guess : line["top"]) {
    rows.push_back(fmt::format("{},{},{},{},{:.6g}", csv_text(line["path"].get<std::string>()),
                               rows.size() + 1, guess["index"].get<int>(),
                               csv_text(guess["label"].get<std::string>()),
                               guess["prob"].get<double>()));
  }
  return fmt::format("{}", fmt::join(rows, "\n"));
}

// "solver.lr=1" is an override, but "photos/size=2.jpg" and any existing file are not.
bool is_override(const std::string& argument) {
  std::error_code error;
  return argument.find('=') < argument.find('/') && !fs::exists(argument, error);
}

}  // namespace

Action predict_command(CLI::App& command) {
  struct Arguments : ExperimentArguments {
    bool csv = false;
    int top_count = 5;
    bool logits = false;
  };
  const auto arguments = std::make_shared<Arguments>();
  arguments->declare_weights(command);
  arguments->declare(command, "paths",
                     "Image or video files, folders of them, and config overrides");
  command.add_option("--topk", arguments->top_count, "How many classes to list")
      ->check(CLI::Range(1, 10'000'000))
      ->capture_default_str();
  CLI::Option* logits = command.add_flag("--logits", arguments->logits, "Also print all logits");
  command.add_flag("--csv", arguments->csv, "Print CSV, with a row for each file and rank")
      ->excludes(logits);

  return [arguments] {
    const auto rest = std::ranges::stable_partition(arguments->overrides, is_override);
    const std::vector<std::string> paths(rest.begin(), rest.end());
    arguments->overrides.erase(rest.begin(), rest.end());
    if (paths.empty()) throw InputError("name at least one image file or folder");
    bool first = true;
    const int64_t unreadable =
        predict(arguments->load(), arguments->weights, paths, [&](const Prediction& prediction) {
          const Json line = to_json(prediction, arguments->top_count, arguments->logits);
          if (arguments->csv && std::exchange(first, false))
            print_line("path,rank,index,label,prob");
          print_line(arguments->csv ? to_csv(line) : line.dump());
        });
    if (unreadable > 0)
      throw InputError("{} of the files could not be read; they are listed above", unreadable);
    return 0;
  };
}

}  // namespace trainer::cli
