#pragma once

#include <string>
#include <vector>

namespace trainer {

/// Runs this program `count` times with `arguments`, as ranks that meet on loopback. Forwards stop
/// signals to them, and ends all of them when one fails. Returns the run's exit code.
int run_local_ranks(int count, std::vector<std::string> arguments);

}  // namespace trainer
