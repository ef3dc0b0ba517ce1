#include "loader/collate.h"

#include <algorithm>

#include "core/error.h"
#include "dataset/label_rows.h"
#include "device/transfer.h"

namespace trainer {
namespace {

constexpr int64_t kLeftOut = -1;
constexpr int kMaxReplacements = 100;

}  // namespace

Collator::Collator(std::shared_ptr<const Dataset> dataset, CollateOptions options, BatchPlan plan)
    : dataset_(std::move(dataset)), options_(std::move(options)) {
  batch_.plan = std::move(plan);
  const Size size = dataset_->frame_size();
  batch_.views = dataset_->views();
  batch_.frames = dataset_->frames();
  const int64_t pictures = int64_t{batch_.views} * std::max(batch_.frames, 1);
  batch_.pixels = staging_tensor({rows(), pictures * size.height, size.width, kChannels}, at::kByte,
                                 options_.device);
}

void Collator::load_row(int64_t row) {
  int64_t& index = batch_.plan.indices[row];
  Rng replacements(options_.seed, Purpose::kReplacement,
                   {batch_.plan.epoch, batch_.plan.position + row});
  for (int attempt = 0; index != kLeftOut; ++attempt) {
    try {
      dataset_->load(index, augmentation_of(row), pixels(row, 1));
      return;
    } catch (const InputError& error) {
      if (attempt == kMaxReplacements) {
        throw InputError("{} samples in a row were unreadable, the last {}: {}", attempt,
                         dataset_->name(index), error.what());
      }
      const std::scoped_lock lock(unreadable_mutex_);
      batch_.unreadable.push_back({index, error.what()});
    }
    index = options_.replace_unreadable ? replacements.below(dataset_->size()) : kLeftOut;
  }
}

HostBatch Collator::finish() {
  std::ranges::sort(batch_.unreadable, {}, &Unreadable::index);
  close_gaps();
  std::vector<int64_t> labels;
  labels.reserve(rows());
  for (const int64_t index : batch_.plan.indices) labels.push_back(dataset_->label(index));
  const int64_t loaded = rows();
  if (options_.mix.on()) mix(labels);
  batch_.pixels = batch_.pixels.narrow(0, 0, batch_.pending_mixes.defined() ? loaded : rows());
  batch_.labels = targets_of(*dataset_, labels, options_.device);
  plan_erasures();
  return std::move(batch_);
}

Rng Collator::augmentation_of(int64_t row) const {
  const BatchPlan& plan = batch_.plan;
  if (options_.keyed.count == 0)
    return {options_.seed, Purpose::kSample, {plan.epoch, plan.position + row}};
  // Without the seed, so that what a teacher made of a view serves every run on these samples.
  return {0, Purpose::kKeyedView, {plan.indices[row], options_.keyed.of_epoch(plan.epoch)}};
}

std::span<uint8_t> Collator::pixels(int64_t first_row, int64_t count) const {
  const int64_t bytes = batch_.pixels.stride(0);
  return {batch_.pixels.data_ptr<uint8_t>() + first_row * bytes,
          static_cast<size_t>(count * bytes)};
}

template <class T>
at::Tensor Collator::staged(const std::vector<T>& values) const {
  at::Tensor tensor =
      staging_tensor({std::ssize(values)}, c10::CppTypeToScalarType<T>(), options_.device);
  std::ranges::copy(values, tensor.data_ptr<T>());
  return tensor;
}

void Collator::close_gaps() {
  int64_t kept = 0;
  for (int64_t row = 0; row < rows(); ++row) {
    if (batch_.plan.indices[row] == kLeftOut) continue;
    if (kept != row) std::ranges::copy(pixels(row, 1), pixels(kept, 1).begin());
    ++kept;
  }
  std::erase(batch_.plan.indices, kLeftOut);
}

void Collator::mix(std::vector<int64_t>& labels) {
  const BatchPlan& plan = batch_.plan;
  const std::vector<Mix> mixes =
      draw_mixes(options_.mix, plan.epoch, rows(), dataset_->frame_size(),
                 Rng(options_.seed, Purpose::kMix, {plan.epoch, plan.position}));
  const int64_t kept = options_.mix.kept(rows());
  if (options_.mix_on_device) {
    std::vector<float> table;
    for (const Mix& mix : std::span(mixes).first(kept)) {
      const Rect box = mix.box.value_or(Rect{});
      table.push_back(static_cast<float>(mix.partner));
      table.push_back(static_cast<float>(mix.own_weight()) / Mix::kWhole);
      for (const int edge : {box.x, box.y, box.x + box.width, box.y + box.height})
        table.push_back(static_cast<float>(edge));
    }
    batch_.pending_mixes = staged(table).view({kept, -1});
  } else {
    apply_mixes(mixes, dataset_->frame_size(), pixels(0, rows()));
  }
  std::vector<float> shares(kept);
  std::vector<int64_t> partner_labels(kept);
  for (int64_t row = 0; row < kept; ++row) {
    shares[row] = static_cast<float>(mixes[row].own_share);
    partner_labels[row] = labels[mixes[row].partner];
  }
  batch_.own_shares = staged(shares);
  batch_.partner_labels = targets_of(*dataset_, partner_labels, options_.device);
  labels.resize(kept);
  batch_.plan.indices.resize(kept);
}

void Collator::plan_erasures() {
  const EraseOptions& erase = options_.erase;
  const bool by_view = batch_.views > 1;
  for (int64_t row = erase.spare_first_split && !by_view ? rows() / 2 : 0; row < rows(); ++row) {
    Rng rng(options_.seed, Purpose::kErase, {batch_.plan.epoch, batch_.plan.position + row});
    for (int view = erase.spare_first_split && by_view ? 1 : 0; view < batch_.views; ++view) {
      for (const Rect& box : draw_erased_boxes(erase, dataset_->frame_size(), rng)) {
        batch_.erasures.push_back({row, view, box, erase.mode, rng.bits()});
      }
    }
  }
}

at::Tensor targets_of(const Dataset& dataset, std::span<const int64_t> labels, at::Device device) {
  const LabelRows* rows = dataset.label_rows();
  const int64_t count = std::ssize(labels);
  if (rows == nullptr) {
    at::Tensor classes = staging_tensor({count}, at::kLong, device);
    std::ranges::copy(labels, classes.data_ptr<int64_t>());
    return classes;
  }
  if (rows->kind == LabelKind::kNumbers) {
    at::Tensor numbers = staging_tensor({count, rows->width}, at::kDouble, device);
    auto* end = numbers.data_ptr<double>();
    for (const int64_t label : labels) end = std::ranges::copy(rows->values_of(label), end).out;
    return numbers;
  }
  at::Tensor tags = staging_tensor({count, rows->width}, at::kChar, device);
  auto* row = tags.data_ptr<int8_t>();
  std::fill_n(row, tags.numel(), 0);
  for (const int64_t label : labels) {
    for (const int32_t tag : rows->tags_of(label)) row[tag < 0 ? ~tag : tag] = tag < 0 ? -1 : 1;
    row += rows->width;
  }
  return tags;
}

}  // namespace trainer
