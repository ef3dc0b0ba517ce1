#include "trainer/engine/evaluator.h"

#include "models/layers/fusion.h"
#include "trainer/device/device.h"
#include "trainer/report/progress.h"

namespace trainer {
namespace {

// Sums on the device. Doubles hold the counts exactly, so one all-reduce covers everything.
class Tally {
 public:
  Tally(int64_t classes, at::Device device)
      : sums_(at::zeros({kRows, classes}, at::TensorOptions(device).dtype(at::kDouble))) {}

  void add(const at::Tensor& logits, const at::Tensor& labels) {
    const at::Tensor top = std::get<1>(logits.topk(std::min<int64_t>(5, logits.size(1)), 1));
    // NaN logits have an order too, but name no class.
    const at::Tensor hits =
        (top.eq(labels.unsqueeze(1)) & ~logits.isnan().any(1, true)).to(at::kDouble);
    const at::Tensor ones = at::ones_like(labels, at::kDouble);
    const at::Tensor losses = at::cross_entropy_loss(logits, labels, {}, at::Reduction::None);
    sums_[kActual].index_add_(0, labels, ones);
    sums_[kPredicted].index_add_(0, top.select(1, 0), ones);
    sums_[kTop1].index_add_(0, labels, hits.select(1, 0));
    sums_[kTop5].index_add_(0, labels, hits.sum(1));
    sums_[kLoss][0].add_(losses.sum(at::kDouble));
  }

  Evaluation finish(const Group& group) const {
    group.sum(sums_);
    const at::Tensor sums = sums_.cpu();
    const auto total = [&](Row row) { return sums[row].sum().item<double>(); };
    const auto counts = [&](Row row) {
      const at::Tensor values = sums[row].to(at::kLong);
      return std::vector(values.data_ptr<int64_t>(), values.data_ptr<int64_t>() + values.numel());
    };
    const double samples = total(kActual);
    return {{.top1 = 100 * total(kTop1) / samples,
             .top5 = 100 * total(kTop5) / samples,
             .loss = total(kLoss) / samples,
             .samples = static_cast<int64_t>(samples)},
            counts(kActual),
            counts(kPredicted),
            counts(kTop1)};
  }

 private:
  enum Row : uint8_t { kActual, kPredicted, kTop1, kTop5, kLoss, kRows };

  at::Tensor sums_;
};

// Each rank fills in its own samples, so a sum brings them together.
class GuessTable {
 public:
  explicit GuessTable(int64_t samples) : table_(at::zeros({samples, 2}, at::kDouble)) {}

  void add(const std::vector<int64_t>& indices, const at::Tensor& logits) {
    const auto [probabilities, labels] = logits.softmax(1).to(at::kDouble).max(1);
    indices_.insert(indices_.end(), indices.begin(), indices.end());
    found_.push_back(at::stack({labels + 1, probabilities}, 1));
  }

  std::vector<Guess> finish(const Group& group) const {
    if (!found_.empty()) table_.index_copy_(0, at::tensor(indices_), at::cat(found_).cpu());
    group.sum(table_);
    const auto rows = table_.accessor<double, 2>();
    std::vector<Guess> guesses(rows.size(0));
    for (int64_t i = 0; i < rows.size(0); ++i)
      guesses[i] = {std::lround(rows[i][0]) - 1, rows[i][1]};
    return guesses;
  }

 private:
  at::Tensor table_;
  std::vector<int64_t> indices_;
  std::vector<at::Tensor> found_;  // on the device until the end
};

}  // namespace

at::Tensor infer(Classifier& model, const Batch& batch, const Runtime& runtime) {
  if (model.is_training()) model.eval();
  const at::NoGradGuard no_grad;
  const Autocast autocast(runtime.device, runtime.amp_dtype);
  at::Tensor logits = model.forward(batch.images).to(at::kFloat);
  if (batch.views == 1) return logits;
  const at::Tensor by_view = logits.unflatten(0, {batch.views, -1});
  if (batch.images.dim() == 4) return by_view.mean(0);
  return by_view.log_softmax(2).logsumexp(0) - std::log(batch.views);
}

int64_t evaluation_batch(const Config& config, const Dataset& dataset) {
  return std::max(config.data_loader.vbatch_size / dataset.views(), 1);
}

std::optional<Evaluation> evaluate(Classifier& model, Loader& loader, const Config& config,
                                   const Runtime& runtime, const std::function<bool()>& should_stop,
                                   std::vector<Guess>* guesses) {
  const Group& group = runtime.group;
  const int64_t samples = loader.dataset().size();
  const BatchLayout layout{evaluation_batch(config, loader.dataset()), group.rank(), group.size()};
  Tally tally(config.model.num_classes, runtime.device);
  GuessTable table(guesses != nullptr ? samples : 0);
  ProgressBar bar("evaluating", samples, group.is_main());
  InferenceWeights packed;
  const InferenceWeights::InUse in_use(packed);
  Loader::Stream stream = loader.stream(evaluation_plans(samples, layout));
  while (const std::optional<HostBatch> loaded = stream.next()) {
    if (should_stop()) return std::nullopt;
    if (bar.due()) bar.draw(loaded->plan.position, "samples");
    if (loaded->size() == 0) continue;
    const Batch batch = runtime.upload(*loaded, runtime.input_dtype);
    const at::Tensor logits = infer(model, batch, runtime);
    tally.add(logits, batch.targets.labels.narrow(0, 0, loaded->size()));
    if (guesses != nullptr) table.add(loaded->plan.indices, logits);
  }
  if (guesses != nullptr) *guesses = table.finish(group);
  Evaluation result = tally.finish(group);
  result.scores.unreadable = samples - result.scores.samples;
  loader.check_unreadable(result.scores.unreadable);
  if (result.scores.samples == 0)
    throw InputError("none of the {} evaluation samples is readable", samples);
  return result;
}

}  // namespace trainer
