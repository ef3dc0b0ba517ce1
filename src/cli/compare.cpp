#include "tools/compare/compare.h"

#include "cli/commands.h"

namespace trainer::cli {

Action compare_command(CLI::App& command) {
  struct Arguments {
    std::vector<std::string> folders;
    std::string data;
    std::string page;
  };
  const auto arguments = std::make_shared<Arguments>();
  command.add_option("folders", arguments->folders, "Run folders")->required();
  command
      .add_option("--data", arguments->data, "Also score them all on this labelled folder or table")
      ->type_name("PATH");
  command.add_option("--out", arguments->page, "Also write a page, with the runs' curves")
      ->type_name("FILE");
  return [arguments] {
    print_line(compare_runs(arguments->folders, arguments->data, arguments->page));
    return 0;
  };
}

}  // namespace trainer::cli
