#include "ops/cpu/attention.h"

#include <cmath>

#include "ops/simd/softmax.h"
#include "ops/simd/target.h"

namespace trainer::cpu {
namespace {

enum Role : uint8_t { kQuery, kKey, kValue };

// One head of one sample.
class Head {
 public:
  Head(const AttentionProblem& problem, int64_t index)
      : p_(problem),
        index_(index),
        channels_(p_.heads * p_.head_width),
        stride_(round_up(p_.tokens, simd::target().lanes)),
        blocks_(blocks_of(p_.tokens, kQueries)),
        most_queries_(round_up(blocks_of(p_.tokens, blocks_), packing().strip_rows())) {}

  void attend(Values output) const {
    const ScratchPanels keys(layout(p_.head_width, p_.tokens));
    const ScratchPanels values(layout(p_.tokens, p_.head_width));
    simd::pack(part(p_.qkv, kKey).transposed(), p_.head_width, *keys);
    simd::pack(part(p_.qkv, kValue), p_.tokens, *values);
    const Scratch products(most_queries_ * stride_);
    const Scratch probabilities(most_queries_ * stride_);
    for (int64_t block = 0; block < blocks_; ++block) {
      const Range rows = share(p_.tokens, blocks_, block, packing().strip_rows());
      multiply(part(p_.qkv, kQuery, rows.begin), rows, p_.head_width, *keys,
               {products.as(), stride_});
      simd::softmax(logits(rows, products), probabilities.as(type()));
      multiply({probabilities.as(type()), stride_}, rows, p_.tokens, *values,
               mixed(output, rows.begin));
    }
  }

  void write_gradients(Values upstream, Values gradient, float* bias_gradient) const {
    const ScratchPanels keys_across(layout(p_.head_width, p_.tokens));
    const ScratchPanels values_across(layout(p_.head_width, p_.tokens));
    const ScratchPanels keys(layout(p_.tokens, p_.head_width));
    simd::pack(part(p_.qkv, kKey), p_.tokens, *keys);
    simd::pack(part(p_.qkv, kKey).transposed(), p_.head_width, *keys_across);
    simd::pack(part(p_.qkv, kValue).transposed(), p_.head_width, *values_across);
    OuterSum key_sums(packing(), p_.tokens, p_.head_width, 3 * channels_, most_queries_);
    OuterSum value_sums(packing(), p_.tokens, p_.head_width, 3 * channels_, most_queries_);
    const Epilogue to_keys{part(gradient, kKey).values};
    const Epilogue to_values{part(gradient, kValue).values};
    const Scratch products(most_queries_ * stride_);
    const Scratch effects(most_queries_ * stride_);
    const Scratch probabilities(most_queries_ * stride_);
    const Scratch changes(most_queries_ * stride_);
    for (int64_t block = 0; block < blocks_; ++block) {
      const Range rows = share(p_.tokens, blocks_, block, packing().strip_rows());
      const Matrix queries = part(p_.qkv, kQuery, rows.begin);
      const Matrix wanted = mixed(upstream, rows.begin);
      const Matrix change{changes.as(type()), stride_};
      multiply(queries, rows, p_.head_width, *keys_across, {products.as(), stride_});
      multiply(wanted, rows, p_.head_width, *values_across, {effects.as(), stride_});
      simd::softmax_gradients(logits(rows, products), effects.data(), probabilities.as(type()),
                              change.values, bias_rows(bias_gradient, rows));
      multiply(change, rows, p_.tokens, *keys, part(gradient, kQuery, rows.begin));
      const bool last = block + 1 == blocks_;
      key_sums.add(change, {&queries, 1}, rows.size(), last ? &to_keys : nullptr);
      value_sums.add({probabilities.as(type()), stride_}, {&wanted, 1}, rows.size(),
                     last ? &to_values : nullptr);
    }
  }

 private:
  // Their four matrices of 200 keys take a third of an L2 cache of 1 MiB.
  static constexpr int64_t kQueries = 128;

  Type type() const { return p_.qkv.type; }
  Packing packing() const { return Packing::usual(type()); }
  Panels layout(int64_t depth, int64_t columns) const {
    return panels_for(packing(), packing().steps_for(depth), columns);
  }

  Matrix in_rows(Values all, int64_t row_size, int64_t token) const {
    const int64_t row = index_ / p_.heads * p_.tokens + token;
    return {all + (row * row_size + index_ % p_.heads * p_.head_width), row_size};
  }
  Matrix part(Values qkv, Role role, int64_t token = 0) const {
    return in_rows(qkv + role * channels_, 3 * channels_, token);
  }
  Matrix mixed(Values output, int64_t token) const { return in_rows(output, channels_, token); }

  float* bias_rows(float* bias, Range rows) const {
    const int64_t matrix = index_ % (p_.bias_period * p_.heads);
    return bias == nullptr ? nullptr : bias + (matrix * p_.tokens + rows.begin) * p_.tokens;
  }

  simd::Logits logits(Range rows, const Scratch& products) const {
    return {rows.size(),
            p_.tokens,
            stride_,
            products.data(),
            static_cast<float>(1 / std::sqrt(p_.head_width)),
            bias_rows(p_.bias, rows),
            p_.log_sums + index_ * p_.tokens + rows.begin};
  }

  static void multiply(const Matrix& left, Range rows, int64_t depth, const Panels& right,
                       const Matrix& result) {
    multiply_packed(left.values, rows_at(rows.size(), left.row_stride, result.row_stride), depth,
                    right, {result.values});
  }

  const AttentionProblem& p_;
  int64_t index_;
  int64_t channels_;
  int64_t stride_;
  int64_t blocks_;
  int64_t most_queries_;
};

}  // namespace

void attend(const AttentionProblem& problem, Values output) {
  for_ranges(problem.batch * problem.heads, 1, [&](Range heads) {
    for (int64_t i = heads.begin; i < heads.end; ++i) Head(problem, i).attend(output);
  });
}

// Heads that share a bias take turns in one task, which orders the sum of its gradient.
void attention_gradients(const AttentionProblem& problem, Values upstream, Values qkv_gradient,
                         float* bias_gradient) {
  constexpr int64_t kTasks = 64;
  const int64_t heads = problem.batch * problem.heads;
  if (bias_gradient == nullptr) {
    return in_parallel(heads, [&](int64_t i) {
      Head(problem, i).write_gradients(upstream, qkv_gradient, nullptr);
    });
  }
  const int64_t matrices = problem.bias_period * problem.heads;
  const int64_t area = problem.tokens * problem.tokens;
  const int64_t parts = std::min(blocks_of(kTasks, matrices), heads / matrices);
  const Scratch partial(parts * matrices * area);
  in_parallel(parts * matrices, [&](int64_t task) {
    std::fill_n(partial.data() + task * area, area, 0);
    float* const sums = partial.data() + task / matrices * matrices * area;
    for (int64_t i = task; i < heads; i += parts * matrices)
      Head(problem, i).write_gradients(upstream, qkv_gradient, sums);
  });
  add_up(partial.data(), parts, matrices * area, bias_gradient);
}

}  // namespace trainer::cpu
