// trainer on a simulated accelerator, for the tests alone.

#include <cstdio>
#include <cstdlib>

#include "simulator/timeline.h"
#include "trainer/cli/cli.h"

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape)
  const int code = trainer::run_cli(argc, argv);
  if (trainer::simulator::counts().operators > 0)
    std::fprintf(stderr, "%s\n", trainer::simulator::describe_counts().c_str());
  // Taking thousands of operators out of LibTorch's tables again would only cost time.
  std::fflush(nullptr);
  std::_Exit(code);
}
