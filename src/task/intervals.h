#pragma once

#include <functional>

#include "task/task.h"

// 95% confidence intervals. `groups` has each sample's group, or is empty if all are independent.
namespace trainer {

/// As how many independent samples these count, if the members of a group all fare alike (Kish).
double independent_count(std::span<const int64_t> samples, std::span<const int32_t> groups);

/// A share in percent, with its interval.
struct Share {
  double value;
  std::array<double, 2> interval;
  /// As how many independent samples they counted.
  double count;
};

/// The share of `samples` of which something holds. Its interval is Wilson's, for as many
/// independent samples as the differences between the groups show these to be worth.
Share share_of(std::span<const int64_t> samples, std::span<const int32_t> groups,
               const std::function<bool(int64_t)>& holds);

/// The interval of the second model's score less the first's, on the same samples.
std::array<double, 2> interval_of_gain(std::string_view name, const Task& first_task,
                                       const Scored& first, const Task& second_task,
                                       const Scored& second);

}  // namespace trainer
