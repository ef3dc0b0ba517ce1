#include "cli/commands.h"
#include "core/log.h"
#include "infer/inference.h"

namespace trainer::cli {

Action embed_command(CLI::App& command) {
  struct Arguments : ExperimentArguments {
    std::string out;
  };
  const auto arguments = std::make_shared<Arguments>();
  arguments->declare_weights(command);
  arguments->declare(command, "paths", kPathsHelp);
  command.add_option("--out", arguments->out, "The folder for embeddings.npy and paths.csv")
      ->type_name("DIR")
      ->required();
  return [arguments] {
    const Launch launch = Launch::from_environment();
    init_logging(launch.rank);
    const std::vector<std::string> paths = arguments->take_paths();
    // Overrides alone can name a model on the hub.
    const bool is_bare = arguments->folder.empty() && !arguments->overrides.empty();
    const Config config =
        is_bare ? parse_config("", ".", arguments->overrides) : arguments->load(launch.rank == 0);
    const int64_t unreadable =
        embed_files(config, arguments->weights, paths, launch, arguments->out);
    if (unreadable > 0)
      throw InputError("{} of the files could not be read, and have no row; they are listed above",
                       unreadable);
    return 0;
  };
}

}  // namespace trainer::cli
