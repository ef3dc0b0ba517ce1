#include "infer/embedding.h"

#include <spdlog/spdlog.h>

#include "core/text.h"
#include "infer/forward_pass.h"
#include "infer/result_queue.h"
#include "report/progress.h"
#include "runtime/loaders.h"

namespace trainer {
namespace {

// Shows progress as a bar on a terminal, and elsewhere as an occasional log line.
class EmbeddingProgress {
 public:
  EmbeddingProgress(const RowComputation& recipe, int64_t total, bool enabled)
      : title_(recipe.title),
        total_(total),
        bar_(title_, total, enabled),
        next_line_(recipe.quiet_seconds) {}

  void show(int64_t done) {
    const double rate = static_cast<double>(done) / clock_.seconds();
    const std::string details = fmt::format(
        "{:.0f} img/s, ETA {}", rate, format_duration(static_cast<double>(total_ - done) / rate));
    if (bar_.due()) bar_.draw(done, details);
    if (bar_.visible() || clock_.seconds() < next_line_) return;
    spdlog::info("{} [{}/{}] {}", title_, done, total_, details);
    next_line_ = clock_.seconds() + 10;
  }

 private:
  std::string title_;
  int64_t total_;
  ProgressBar bar_;
  Stopwatch clock_;
  double next_line_;
};

}  // namespace

bool embed_samples(const Backbone& backbone, Loader& loader, std::span<const int64_t> samples,
                   const Evaluator& evaluator, const FeatureCallback& report) {
  ForwardPass forward(backbone.model(), evaluator.runtime, backbone);
  const auto compute = [&](const Batch& batch) { return forward(batch).mean_features(); };
  return compute_rows({"Features", backbone.width(), compute}, loader, samples, evaluator, report);
}

bool compute_rows(const RowComputation& recipe, Loader& loader, std::span<const int64_t> samples,
                  const Evaluator& evaluator, const FeatureCallback& report) {
  const Runtime& runtime = evaluator.runtime;
  const Group& group = runtime.group;
  const int64_t total = std::ssize(samples);
  const int64_t rows = std::min(evaluation_batch(runtime, loader.dataset()), total);
  if (total == 0) return true;
  Loader::Stream stream = loader.stream(
      [samples, places = evaluation_plans(total, {rows, group.rank(), group.size()})] {
        std::optional<BatchPlan> plan = places();
        if (plan)
          std::ranges::for_each(plan->indices, [&](int64_t& index) { index = samples[index]; });
        return plan;
      });

  EmbeddingProgress progress(recipe, total, group.is_main());
  int64_t done = 0;
  ResultQueue results(runtime.device, [&](const HostBatch& batch, const at::Tensor& own) {
    // Gathering needs one shape on all ranks.
    at::Tensor indices = at::full({rows}, -1, at::kLong);
    at::Tensor features = at::zeros({rows, recipe.width});
    std::ranges::copy(batch.plan.indices, indices.data_ptr<int64_t>());
    if (own.defined()) features.slice(0, 0, batch.size()).copy_(own);
    indices = group.gather(indices).flatten();
    features = group.gather(features).flatten(0, 1);
    if (recipe.skips_non_finite) indices.masked_fill_(~features.isfinite().all(1), -1);
    features = features.index({indices >= 0});
    if (!features.isfinite().all().item<bool>())
      throw Error(
          "the model gives features that are not finite; look at its weights, and try without amp");
    if (!group.is_main()) return;
    indices = indices.masked_select(indices >= 0);
    report({indices.const_data_ptr<int64_t>(), static_cast<size_t>(indices.numel())}, features);
    done = std::min(done + rows * group.size(), total);
    progress.show(done);
  });
  std::optional<HostBatch> batch;
  while ((batch = stream.next()) && !evaluator.should_stop())
    results.push(*batch, batch->size() > 0
                             ? recipe.compute(runtime.upload(*batch, runtime.input_dtype))
                             : at::Tensor());
  results.flush();
  return !batch;
}

}  // namespace trainer
