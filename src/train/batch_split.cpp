#include "train/batch_split.h"

#include <spdlog/spdlog.h>

#include "core/faults.h"
#include "device/accelerator.h"

namespace trainer {
namespace {

constexpr const char* kOtherRemedies =
    "Setting amp or model.grad_checkpointing, or lowering augmentation.img_size, saves memory";

std::string batch_keys(const BatchLayout& layout) {
  return fmt::format("data_loader.batch_size={} solver.grad_accum_steps={}", layout.batch_size,
                     layout.accumulation);
}

// Returns nothing unless batches of that size add up to an update of the same size.
std::optional<BatchLayout> with_batch_size(BatchLayout layout, int64_t batch_size, int unit) {
  const int64_t images = layout.batch_size * layout.accumulation;
  if (batch_size < 1 || images % batch_size != 0 || batch_size % unit != 0) return std::nullopt;
  layout.batch_size = batch_size;
  layout.accumulation = static_cast<int>(images / batch_size);
  return layout;
}

}  // namespace

BatchLayout checked_layout(const SolverSpec& solver, const Group& group, int64_t samples) {
  const BatchLayout layout{solver.batch_size, group.rank(), group.size(), solver.accumulation};
  if (samples < layout.global_batch()) {
    solver.origins.refuse("data_loader.batch_size",
                          "one update takes {} images ({} x {} ranks x {} accumulation steps), "
                          "but there are only {} training images; lower it",
                          layout.global_batch(), layout.batch_size, layout.ranks,
                          layout.accumulation, samples);
  }
  return layout;
}

BatchSplit::BatchSplit(const Specs& specs, const Runtime& runtime, const BatchLayout& configured)
    : specs_(specs), runtime_(runtime), layout_(configured) {}

void BatchSplit::follow_stored(Learner& learner) {
  if (runtime_.device.is_cpu()) return;
  const fs::path file = specs_.run.folder / kFile;
  const Group& group = runtime_.group;
  const std::string text =
      group.broadcast(group.is_main() && fs::exists(file) ? read_file(file, 1 << 20) : "");
  if (text.empty()) return;
  const std::string now = group.broadcast(cache_key());
  const Json stored = Json::parse(text, nullptr, /*allow_exceptions=*/false);
  if (stored.is_object() && stored.value("chosen_for", Json()) != now) return;
  const std::optional<BatchLayout> split =
      stored.is_object() && stored.value("batch_size", Json()).is_number_integer()
          ? with_batch_size(layout_, stored["batch_size"], specs_.solver.batch_unit)
          : std::nullopt;
  if (!split)
    throw InputError("{} is not as trainer wrote it; delete it to try the whole batch again", file);
  layout_ = *split;
  learner.set_accumulation(layout_.accumulation);
  spdlog::info("Going on with {}, as {} says; delete it to try the whole batch again",
               batch_keys(layout_), file);
}

void BatchSplit::shrink_to_fit(Learner& learner, Loader& loader, int epoch) {
  while (!runtime_.device.is_cpu() && smaller()) {
    Loader::Stream stream = loader.stream(
        training_plans(loader.dataset().size(), layout_, specs_.solver.seed, epoch, 0));
    std::string cause;
    try {
      learner.dry_run(stream.next().value_or(HostBatch{}));
    } catch (const BatchTooLarge& failure) {
      cause = failure.what();
    }
    const std::string first = std::ranges::max(runtime_.group.gather_texts(cause));
    if (first.empty()) return;
    shrink(learner, first);
  }
}

void BatchSplit::shrink_after(const BatchTooLarge& failure, Learner& learner) {
  if (!smaller() || !failure.on_gpu || runtime_.group.size() > 1) throw advice_after(failure);
  shrink(learner, failure.what());
}

Error BatchSplit::advice_after(const BatchTooLarge& failure) const {
  const std::optional<BatchLayout> next = smaller();
  return Error(
      "out of memory: a data_loader.batch_size of {} does not fit. {}{}. The run then resumes from "
      "its newest snapshot.\n  {}",
      layout_.batch_size, next ? batch_keys(*next) + " keeps the size of an update. " : "",
      kOtherRemedies, failure.what());
}

bool BatchSplit::store_if_new() {
  if (!std::exchange(is_new_, false)) return false;
  const Json split{{"chosen_for", cache_key()},
                   {"batch_size", layout_.batch_size},
                   {"grad_accum_steps", layout_.accumulation}};
  if (runtime_.group.is_main())
    write_if_possible(kFile,
                      [&] { write_atomically(specs_.run.folder / kFile, split.dump(2) + '\n'); });
  return true;
}

std::optional<BatchLayout> BatchSplit::smaller() const {
  for (int64_t size = layout_.batch_size - 1; size > 0; --size) {
    if (const auto layout = with_batch_size(layout_, size, specs_.solver.batch_unit)) return layout;
  }
  return std::nullopt;
}

void BatchSplit::shrink(Learner& learner, std::string_view cause) {
  const int64_t too_large = std::exchange(layout_, smaller().value_or(layout_)).batch_size;
  learner.set_accumulation(layout_.accumulation);
  is_new_ = true;
  if (!runtime_.group.is_main()) return;
  spdlog::warn(
      "a batch of {} does not fit on the GPU, so training takes {}. An update keeps its size, but "
      "BatchNorm and mixing see the smaller batches.\n  {}",
      too_large, batch_keys(layout_), cause);
}

std::string BatchSplit::cache_key() const {
  const ModelSpec& model = specs_.model;
  return fmt::format(
      "{}, {}, {} at {}{}, {} x {} images", accelerator::facts_of(runtime_.device).name,
      c10::toString(runtime_.amp_dtype.value_or(at::kFloat)), model.name,
      fmt::join(model.input.shape(), "x"), model.checkpointing ? " with checkpointing" : "",
      specs_.solver.accumulation, specs_.solver.batch_size);
}

}  // namespace trainer
