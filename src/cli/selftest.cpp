#include "trainer/engine/selftest.h"

#include "cli/commands.h"

namespace trainer::cli {

Action selftest_command(CLI::App& command) {
  const auto device = std::make_shared<std::string>("auto");
  command.add_option("--device", *device, "auto, cpu, cuda or cuda:N")->capture_default_str();
  return [device] {
    const std::vector<PathCheck> checks = check_fast_paths(*device);
    for (const PathCheck& check : checks) {
      print_line(fmt::format("{:<8}{:<40}{}", check.passed() ? "ok" : "FAILED", check.name,
                             check.failure.empty() ? fmt::format("off by {:.1e}, of {:.0e} allowed",
                                                                 check.error, check.tolerance)
                                                   : check.failure));
    }
    if (!std::ranges::all_of(checks, &PathCheck::passed))
      throw Error(
          "a fast path is wrong on this machine; train with fast_kernels=false and "
          "cuda_graph=false");
    return 0;
  };
}

}  // namespace trainer::cli
