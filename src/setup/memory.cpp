#include "setup/memory.h"

#include "trainer/core/error.h"
#include "trainer/core/text.h"

namespace trainer {

bool is_out_of_memory(const std::exception& error) {
  return dynamic_cast<const std::bad_alloc*>(&error) != nullptr ||
         dynamic_cast<const c10::OutOfMemoryError*>(&error) != nullptr ||
         first_line(error.what()).find("can't allocate memory") != std::string_view::npos;
}

std::optional<SolverSpec> with_smaller_batch(const SolverSpec& solver) {
  const int64_t images = int64_t{solver.batch_size} * solver.accumulation;
  for (int batch = solver.batch_size - 1; batch > 0; --batch) {
    if (images % batch != 0 || batch % solver.batch_unit != 0) continue;
    SolverSpec smaller = solver;
    smaller.batch_size = batch;
    smaller.accumulation = static_cast<int>(images / batch);
    return smaller;
  }
  return std::nullopt;
}

std::string batch_keys(const SolverSpec& solver) {
  return fmt::format("data_loader.batch_size={} solver.grad_accum_steps={}", solver.batch_size,
                     solver.accumulation);
}

std::string too_large(const SolverSpec& solver) {
  return fmt::format("out of memory: a data_loader.batch_size of {} does not fit",
                     solver.batch_size);
}

at::Tensor explaining_memory(const SolverSpec& solver, const std::function<at::Tensor()>& update) {
  try {
    return update();
  } catch (const std::exception& error) {
    if (!is_out_of_memory(error)) throw;
    const std::optional<SolverSpec> smaller = with_smaller_batch(solver);
    throw Error("{}. {}{}. The run then resumes from its newest snapshot.\n  {}", too_large(solver),
                smaller
                    ? fmt::format("{} keeps the size of an update, and on a GPU `trainer check` "
                                  "finds the largest batch that fits. ",
                                  batch_keys(*smaller))
                    : "",
                kOtherRemedies, first_line(error.what()));
  }
}

}  // namespace trainer
