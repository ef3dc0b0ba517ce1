#include "dataset/label_rows.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/error.h"
#include "core/text.h"
#include "dataset/sources/label_cells.h"

namespace trainer {
namespace {

std::vector<ColumnStats> describe_tags(const SampleList& samples) {
  std::vector<ColumnStats> columns(samples.rows->width,
                                   {.known = std::ssize(samples.labels), .most = 1});
  for (const int32_t row : samples.labels) {
    for (const int32_t tag : samples.rows->tags_of(row)) {
      if (tag < 0) --columns[~tag].known;
      if (tag >= 0) ++columns[tag].mean;
    }
  }
  for (ColumnStats& column : columns) {
    column.mean /= std::max(static_cast<double>(column.known), 1.0);
    column.deviation = std::sqrt(column.mean * (1 - column.mean));
  }
  return columns;
}

// Welford's way, which keeps its digits where the mean is far larger than the deviation.
std::vector<ColumnStats> describe_numbers(const SampleList& samples) {
  std::vector<ColumnStats> columns(samples.rows->width, {.least = HUGE_VAL, .most = -HUGE_VAL});
  for (const int32_t row : samples.labels) {
    for (size_t i = 0; const double value : samples.rows->values_of(row)) {
      ColumnStats& column = columns[i++];
      if (std::isnan(value)) continue;
      const double off = value - column.mean;
      column.mean += off / static_cast<double>(++column.known);
      column.deviation += off * (value - column.mean);
      column.least = std::min(column.least, value);
      column.most = std::max(column.most, value);
    }
  }
  for (ColumnStats& column : columns)
    column.deviation =
        std::sqrt(column.deviation / std::max(static_cast<double>(column.known), 1.0));
  return columns;
}

}  // namespace

std::span<const int32_t> LabelRows::tags_of(int64_t row) const {
  if (kind != LabelKind::kTags) return {};
  return std::span(tags).subspan(starts[row], starts[row + 1] - starts[row]);
}

std::span<const double> LabelRows::values_of(int64_t row) const {
  if (kind != LabelKind::kNumbers) return {};
  return std::span(values).subspan(row * width, width);
}

std::vector<ColumnStats> describe_columns(const SampleList& samples) {
  return samples.rows->kind == LabelKind::kTags ? describe_tags(samples)
                                                : describe_numbers(samples);
}

void classes_to_tags(LabelledSamples& data) {
  LabelRows rows{.width = std::ssize(data.classes)};
  rows.starts.resize(rows.width + 1);
  rows.tags.resize(rows.width);
  std::iota(rows.starts.begin(), rows.starts.end(), 0);
  std::iota(rows.tags.begin(), rows.tags.end(), 0);
  data.samples.rows = std::make_shared<LabelRows>(std::move(rows));
}

void classes_to_numbers(LabelledSamples& data, ClassNames targets) {
  SampleList& samples = data.samples;
  if (targets.size() > 1)
    throw InputError("the paths in {} give one number, not {}", samples.root, targets.size());
  LabelRows rows{.kind = LabelKind::kNumbers, .width = 1};
  for (const std::string& name : data.classes) {
    const std::optional<double> number = number_in(name, ',');
    if (!number) {
      const auto sample = std::ranges::find(samples.labels, std::ssize(rows.values));
      throw InputError("data_loader.class_from finds '{}' in {}, which is no number",
                       to_valid_utf8(name), samples.name(sample - samples.labels.begin()));
    }
    rows.values.push_back(*number);
  }
  samples.rows = std::make_shared<LabelRows>(std::move(rows));
  data.classes = std::move(targets);
}

std::string label_text(const SampleList& samples, const ClassNames& classes, int64_t index) {
  const int32_t label = samples.labels[index];
  if (!samples.rows) return classes[label];
  std::vector<std::string> parts;
  for (const int32_t tag : samples.rows->tags_of(label)) {
    if (tag >= 0) parts.push_back(classes[tag]);
  }
  for (const double value : samples.rows->values_of(label)) parts.push_back(fmt::to_string(value));
  return fmt::format("{}", fmt::join(parts, ", "));
}

}  // namespace trainer
