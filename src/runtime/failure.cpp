#include "runtime/failure.h"

#include <c10/util/Exception.h>

#include "core/error.h"
#include "core/text.h"
#include "device/memory.h"
#include "trainer/dist/group.h"

namespace trainer {

std::string explain_failure(const std::exception& error) {
  if (dynamic_cast<const Error*>(&error) != nullptr) return error.what();
  const std::string_view detail = first_line(error.what());
  if (is_out_of_memory(error)) {
    return fmt::format(
        "out of memory. Lower data_loader.batch_size and raise solver.grad_accum_steps by the same "
        "factor; or set a small data_loader.vbatch_size; or lower augmentation.img_size; or set "
        "amp. The run "
        "then resumes from its newest snapshot.\n  {}",
        detail);
  }
  if (auto lost = explain_lost_rank(error)) return *lost;
  const auto* from_torch = dynamic_cast<const c10::Error*>(&error);
  return from_torch != nullptr ? from_torch->what_without_backtrace() : error.what();
}

}  // namespace trainer
