#include "tools/selftest/selftest.h"

#include "cli/commands.h"

namespace trainer::cli {

Action selftest_command(CLI::App& command) {
  const auto device = std::make_shared<std::string>("auto");
  command.add_option("--device", *device, "auto, cpu, cuda or cuda:N")->capture_default_str();
  const auto arguments = std::make_shared<ExperimentArguments>();
  arguments->declare(command);
  return [device, arguments, given = command.get_option("--device")] {
    std::optional<Config> config;
    if (!arguments->folder.empty() || !arguments->overrides.empty()) config = arguments->load();
    if (config && given->count() > 0) config->device = *device;
    std::vector<PathCheck> checks = check_fast_paths(config ? config->device : *device);
    if (config) std::ranges::move(check_model_gradients(*config), std::back_inserter(checks));
    for (const PathCheck& check : checks) {
      print_line(fmt::format("{:<8}{:<44} {}", check.passed() ? "ok" : "FAILED", check.name,
                             check.failure.empty() ? fmt::format("off by {:.1e}, of {:.0e} allowed",
                                                                 check.error, check.tolerance)
                                                   : check.failure));
    }
    if (!std::ranges::all_of(checks, &PathCheck::passed))
      throw Error(
          "a result is wrong on this machine; try fast_kernels=false, cuda_graph=false and "
          "channels_last=false");
    return 0;
  };
}

}  // namespace trainer::cli
