#pragma once

#include <fmt/format.h>

#include "trainer/checkpoint/run_state.h"

namespace trainer {

/// Where a run stands, with epochs counted from 1.
inline std::string describe_progress(const RunState& state) {
  if (state.meters.updates > 0)
    return fmt::format("in epoch {}, after update {}", state.position.epoch + 1,
                       state.meters.updates);
  return state.position.epoch == 0 ? "at the start"
                                   : fmt::format("after epoch {}", state.position.epoch);
}

}  // namespace trainer
