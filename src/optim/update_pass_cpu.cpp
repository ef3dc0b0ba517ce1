#include "ops/cpu/parallel.h"
#include "ops/simd/update.h"
#include "optim/update_pass.h"

namespace trainer {
namespace {

// Elements in a task. It is fixed, since it decides the order of additions.
constexpr int64_t kSpan = 32768;

float number_or(const at::Tensor& scalar, float absent) {
  if (!scalar.defined()) return absent;
  return *scalar.to(at::kFloat).const_data_ptr<float>();
}

struct Spans {
  std::vector<simd::UpdateSpan> all;
  /// The parameter or unit that each span belongs to.
  std::vector<int64_t> owners;
  int64_t owner_count = 0;
};

Spans cut_into_spans(const UpdatePass& pass) {
  const at::Tensor factors =
      pass.factors.defined() ? pass.factors.to(at::kFloat).contiguous() : at::Tensor();
  Spans spans;
  for (size_t i = 0; i < pass.weights.size(); ++i) {
    const at::Tensor& weight = pass.weights[i];
    // The weights stand in for what the formula never touches.
    const auto start = [&](at::TensorList list) {
      return (list.empty() ? weight : list[i]).data_ptr<float>();
    };
    const std::array starts{start(pass.weights), start(pass.gradients), start(pass.first),
                            start(pass.second), start(pass.averages)};
    const int64_t units = pass.by_unit ? units_of(weight) : 1;
    for (int64_t unit = 0; unit < units; ++unit, ++spans.owner_count) {
      const int64_t length = weight.numel() / units;
      const int64_t end = (unit + 1) * length;
      const float factor =
          factors.defined() ? factors.const_data_ptr<float>()[spans.owner_count] : 1;
      for (int64_t at = end - length; at < end; at += kSpan) {
        spans.all.push_back({std::min(kSpan, end - at), starts[0] + at, starts[1] + at,
                             starts[2] + at, starts[3] + at,
                             pass.averages.empty() ? nullptr : starts[4] + at, factor});
        spans.owners.push_back(spans.owner_count);
      }
    }
  }
  return spans;
}

}  // namespace

at::Tensor update_pass_on_cpu(const formula::Any& formula, const UpdatePass& pass) {
  const Spans spans = cut_into_spans(pass);
  const simd::UpdateNumbers numbers{
      number_or(pass.lr, 0),    number_or(pass.a, 1), number_or(pass.b, 1), number_or(pass.c, 1),
      number_or(pass.scale, 1), pass.limit,           pass.average_share};
  std::vector<simd::UpdateSums> sums(spans.all.size());
  if (number_or(pass.skip, 0) == 0) {
    cpu::in_parallel(std::ssize(sums), [&](int64_t i) {
      sums[i] = simd::update_span(formula, numbers, spans.all[i]);
    });
  }

  const at::Tensor totals = at::zeros({formula::kSums, spans.owner_count}, at::kDouble);
  auto total = totals.accessor<double, 2>();
  for (size_t i = 0; i < sums.size(); ++i) {
    for (int k = 0; k < formula::kSums; ++k) total[k][spans.owners[i]] += sums[i][k];
  }
  return totals.to(at::kFloat);
}

}  // namespace trainer
