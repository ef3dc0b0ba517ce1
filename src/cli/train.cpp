#include "cli/commands.h"
#include "core/log.h"
#include "core/system.h"
#include "dist/local_ranks.h"
#include "train/training.h"

namespace trainer::cli {
namespace {

// A launcher repeats the command after a failure, and that must not throw the work away.
bool was_relaunched() {
  for (const char* count : {"TORCHELASTIC_RESTART_COUNT", "SLURM_RESTART_COUNT"}) {
    if (environment_variable(count).value_or("0") == "0") continue;
    spdlog::info("--restart is ignored, as {} says that this job has run before", count);
    return true;
  }
  return false;
}

}  // namespace

Action train_command(CLI::App& command) {
  struct Arguments : ExperimentArguments {
    int processes = 1;
    int local_rank = -1;
    bool restart = false;
  };
  const auto arguments = std::make_shared<Arguments>();
  arguments->declare(command);
  command
      .add_option("--nproc", arguments->processes, "Train in this many processes on this machine")
      ->check(CLI::Range(1, 1024));
  command
      .add_option("--local_rank,--local-rank", arguments->local_rank, "Passed by some launchers")
      ->check(CLI::Range(0, 1024));
  command.add_flag("--restart", arguments->restart,
                   "Move the earlier run into a subfolder, and start afresh");

  return [arguments] {
    Launch launch = Launch::from_environment();
    if (arguments->local_rank >= 0) launch.local_rank = arguments->local_rank;
    init_logging(launch.rank);
    Config config = arguments->load(launch.rank == 0 && arguments->processes == 1);
    config.restarts = arguments->restart && !was_relaunched();
    if (arguments->processes == 1) {
      const int signal = train(config, launch);
      return signal == 0 ? 0 : 128 + signal;
    }
    if (launch.size > 1)
      throw InputError("a launcher has already started {} ranks; leave --nproc out", launch.size);
    std::vector<std::string> line{"trainer", "--folder=" + arguments->folder};
    if (config.restarts) line.emplace_back("--restart");
    line.insert(line.end(), arguments->overrides.begin(), arguments->overrides.end());
    return run_local_ranks(arguments->processes, std::move(line));
  };
}

}  // namespace trainer::cli
