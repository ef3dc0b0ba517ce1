#include "cli/commands.h"
#include "trainer/core/log.h"
#include "trainer/dist/local_ranks.h"
#include "trainer/train/training.h"

namespace trainer::cli {

Action train_command(CLI::App& command) {
  struct Arguments : ExperimentArguments {
    int processes = 1;
    int local_rank = -1;
  };
  const auto arguments = std::make_shared<Arguments>();
  arguments->declare(command);
  command
      .add_option("--nproc", arguments->processes, "Train in this many processes on this machine")
      ->check(CLI::Range(1, 1024));
  command
      .add_option("--local_rank,--local-rank", arguments->local_rank, "Passed by some launchers")
      ->check(CLI::Range(0, 1024));

  return [arguments] {
    Launch launch = Launch::from_environment();
    if (arguments->local_rank >= 0) launch.local_rank = arguments->local_rank;
    init_logging(launch.rank);
    const Config config = arguments->load(launch.rank == 0 && arguments->processes == 1);
    if (arguments->processes == 1) {
      const int signal = train(config, launch);
      return signal == 0 ? 0 : 128 + signal;
    }
    if (launch.size > 1)
      throw InputError("a launcher has already started {} ranks; leave --nproc out", launch.size);
    std::vector<std::string> line{"trainer", "--folder=" + arguments->folder};
    line.insert(line.end(), arguments->overrides.begin(), arguments->overrides.end());
    return run_local_ranks(arguments->processes, std::move(line));
  };
}

}  // namespace trainer::cli
