#include "data/targets.h"

#include "data/label_rows.h"
#include "trainer/device/transfer.h"

namespace trainer {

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
