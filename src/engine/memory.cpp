#include "engine/memory.h"

#include "trainer/core/error.h"
#include "trainer/core/text.h"

namespace trainer {

bool is_out_of_memory(const std::exception& error) {
  return dynamic_cast<const std::bad_alloc*>(&error) != nullptr ||
         dynamic_cast<const c10::OutOfMemoryError*>(&error) != nullptr ||
         first_line(error.what()).find("can't allocate memory") != std::string_view::npos;
}

std::optional<Config> with_smaller_batch(const Config& config) {
  const int64_t images = int64_t{config.data_loader.batch_size} * config.solver.grad_accum_steps;
  // That mode keeps half of a batch, rounded down.
  const int unit = config.augmentation.mixup_mode == MixMode::kHalf ? 2 : 1;
  for (int batch = config.data_loader.batch_size - 1; batch > 0; --batch) {
    if (images % batch != 0 || batch % unit != 0) continue;
    Config smaller = config;
    smaller.data_loader.batch_size = batch;
    smaller.solver.grad_accum_steps = static_cast<int>(images / batch);
    return smaller;
  }
  return std::nullopt;
}

std::string batch_keys(const Config& config) {
  return fmt::format("data_loader.batch_size={} solver.grad_accum_steps={}",
                     config.data_loader.batch_size, config.solver.grad_accum_steps);
}

std::string too_large(const Config& config) {
  return fmt::format("out of memory: a data_loader.batch_size of {} does not fit",
                     config.data_loader.batch_size);
}

at::Tensor explaining_memory(const Config& config, const std::function<at::Tensor()>& update) {
  try {
    return update();
  } catch (const std::exception& error) {
    if (!is_out_of_memory(error)) throw;
    const std::optional<Config> smaller = with_smaller_batch(config);
    throw Error("{}. {}{}. The run then resumes from its newest snapshot.\n  {}", too_large(config),
                smaller
                    ? fmt::format("{} keeps the size of an update, and on a GPU `trainer check` "
                                  "finds the largest batch that fits. ",
                                  batch_keys(*smaller))
                    : "",
                kOtherRemedies, first_line(error.what()));
  }
}

}  // namespace trainer
