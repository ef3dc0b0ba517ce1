#pragma once

#include <bit>

#include "ops/gpu/thread.h"
#include "ops/update_formulas.h"

// An optimizer's pass over many parameters in one launch. A block takes a span of one owner, which
// is a parameter or one of its units.
namespace trainer::gpu {

inline constexpr int64_t kSpan = 8192;

/// The list is passed as a kernel argument, so addresses may change from step to step.
struct ParameterList {
  static constexpr int kMost = 256;

  struct Entry {
    float* weight;
    const float* gradient;
    float* first;
    float* second;
    /// The weight's EMA, or null.
    float* average;
    int64_t owner_length;
    int first_block;
    int first_owner;

    constexpr int spans_per_owner() const {
      return static_cast<int>(divide_up(owner_length, kSpan));
    }
  };

  /// The last entry whose `start` is at most `index`.
  TRAINER_DEVICE const Entry& find(int Entry::* start, int index) const {
    int low = 0;
    for (int high = count; high - low > 1;) {
      const int middle = (low + high) / 2;
      if (entries[middle].*start <= index) {
        low = middle;
      } else {
        high = middle;
      }
    }
    return entries[low];
  }

  int count = 0;
  int blocks = 0;
  int owners = 0;
  std::array<Entry, kMost> entries;
};

/// The numbers of an UpdatePass (optim/update_pass.h). The pointers are to device memory, or null.
struct UpdateNumbers {
  const float* skip;
  const float* lr;
  const float* a;
  const float* b;
  const float* c;
  const float* scale;
  const float* factors;
  float limit;
  float average_share;
};

/// A formula's argument.
struct UpdateElement {
  TRAINER_PORTABLE void sum_products(int k, float x, float y) { sums[k] += x * y; }
  TRAINER_PORTABLE void sum_squares(int k, float x) { sums[k] += x * x; }

  float lr;
  float a;
  float b;
  float c;
  float factor;
  float weight = 0;
  float first = 0;
  float second = 0;
  float gradient = 0;
  std::array<float, formula::kSums> sums{};
};

template <class Formula>
struct Update {
  using Shared = std::array<std::array<float, formula::kSums>, kWarps>;
  static constexpr int kAtOnce = 4;

  Formula formula;
  UpdateNumbers numbers;
  /// [blocks][formula::kSums], if the formula takes sums.
  float* parts;
  ParameterList list;

  int64_t blocks() const { return list.blocks; }

  TRAINER_DEVICE static float number_or(const float* number, float absent) {
    return number != nullptr ? *number : absent;
  }

  TRAINER_DEVICE void operator()(Shared& shared) const {
    const ParameterList::Entry entry = list.find(&ParameterList::Entry::first_block, block_index());
    const int owner = (block_index() - entry.first_block) / entry.spans_per_owner();
    const int span = (block_index() - entry.first_block) % entry.spans_per_owner();
    const int64_t begin = owner * entry.owner_length + span * kSpan;
    const int64_t left = entry.owner_length - span * kSpan;
    const int64_t end = begin + (left < kSpan ? left : kSpan);
    UpdateElement e{number_or(numbers.lr, 0), number_or(numbers.a, 1), number_or(numbers.b, 1),
                    number_or(numbers.c, 1),
                    numbers.factors != nullptr ? numbers.factors[entry.first_owner + owner] : 1};
    if (number_or(numbers.skip, 0) == 0) {
      for (int64_t at = begin + thread_index(); at < end; at += int64_t{kAtOnce} * kThreads)
        update_some(entry, e, at, end);
    }
    if constexpr (formula::kTakesSums<Formula>) {
      TRAINER_UNROLL
      for (int k = 0; k < formula::kSums; ++k) {
        const float sum = sum_over_warp(e.sums[k]);
        if (lane_index() == 0) shared[warp_index()][k] = sum;
      }
      sync_block();
      if (thread_index() >= formula::kSums) return;
      float sum = 0;
      for (int warp = 0; warp < kWarps; ++warp) sum += shared[warp][thread_index()];
      parts[int64_t{block_index()} * formula::kSums + thread_index()] = sum;
    }
  }

  // Only changed bits are stored, so the compiler drops all traffic that a formula does not name.
  TRAINER_DEVICE void update_some(const ParameterList::Entry& entry, UpdateElement& e,
                                  int64_t start, int64_t end) const {
    const auto write = [](float value, float before, float* target) {
      if (std::bit_cast<uint32_t>(value) != std::bit_cast<uint32_t>(before)) *target = value;
    };
    const float scale = number_or(numbers.scale, 1);
    const float limit = numbers.limit;
    std::array<std::array<float, 5>, kAtOnce> found;
    TRAINER_UNROLL
    for (int i = 0; i < kAtOnce; ++i) {
      const int64_t at = start + int64_t{i} * kThreads;
      if (at >= end) continue;
      found[i] = {entry.weight[at], entry.first[at], entry.second[at], entry.gradient[at] * scale,
                  entry.average != nullptr ? entry.average[at] : 0};
    }
    TRAINER_UNROLL
    for (int i = 0; i < kAtOnce; ++i) {
      const int64_t at = start + int64_t{i} * kThreads;
      if (at >= end) continue;
      const auto [weight, first, second, gradient, average] = found[i];
      e.weight = weight;
      e.first = first;
      e.second = second;
      e.gradient = gradient < -limit ? -limit : (gradient > limit ? limit : gradient);
      formula(e);
      write(e.weight, weight, entry.weight + at);
      write(e.first, first, entry.first + at);
      write(e.second, second, entry.second + at);
      if (entry.average != nullptr)
        entry.average[at] = average + (e.weight - average) * numbers.average_share;
    }
  }
};

/// Adds up the parts of each owner's sums, with a warp for each.
struct AddUpSpans {
  const float* parts;
  /// [formula::kSums][stride]
  float* totals;
  int64_t stride;
  ParameterList list;

  int64_t blocks() const { return divide_up(list.owners, kWarps); }

  TRAINER_DEVICE void operator()() const {
    const int owner = block_index() * kWarps + warp_index();
    if (owner >= list.owners) return;
    const ParameterList::Entry& entry = list.find(&ParameterList::Entry::first_owner, owner);
    const int spans = entry.spans_per_owner();
    const int64_t first = entry.first_block + int64_t{owner - entry.first_owner} * spans;
    for (int k = 0; k < formula::kSums; ++k) {
      float own = 0;
      for (int span = lane_index(); span < spans; span += kWarp)
        own += parts[(first + span) * formula::kSums + k];
      const float total = sum_over_warp(own);
      if (lane_index() == 0) totals[k * stride + owner] = total;
    }
  }
};

}  // namespace trainer::gpu
