#pragma once

#include <functional>

namespace trainer::simulator {

/// Runs `thread` as each thread of one block, with ops/gpu/thread.h's barrier and shuffles. A warp
/// runs as far as it can before the next begins, so a missing barrier gives a wrong result; which
/// warp goes first changes from call to call. Aborts if only some threads reach a barrier or
/// shuffle.
void run_block(int index, const std::function<void()>& thread);

}  // namespace trainer::simulator
