#include "optim/update_pass.h"

namespace trainer {
namespace {

// A tensor for each parameter. On a GPU, an operation on all of them is a few launches.
struct Each {
  TensorVector all;
};

Each operator+(const Each& x, const Each& y) { return {at::_foreach_add(x.all, y.all)}; }
Each operator-(const Each& x, const Each& y) { return {at::_foreach_sub(x.all, y.all)}; }
Each operator*(const Each& x, const Each& y) { return {at::_foreach_mul(x.all, y.all)}; }
Each operator/(const Each& x, const Each& y) { return {at::_foreach_div(x.all, y.all)}; }
Each operator+(const Each& x, float y) { return {at::_foreach_add(x.all, y)}; }
Each operator*(const Each& x, float y) { return {at::_foreach_mul(x.all, y)}; }
Each operator*(const Each& x, const at::Tensor& y) {
  return y.defined() ? Each{at::_foreach_mul(x.all, y.to(x.all[0].scalar_type()))} : x;
}
Each sign(const Each& x) { return {at::_foreach_sign(x.all)}; }
Each sqrt(const Each& x) { return {at::_foreach_sqrt(x.all)}; }

// Assigning writes into the tensors, unless the device says to skip.
struct Stored : Each {
  Stored& operator=(const Each& values) {  // NOLINT(bugprone-derived-method-shadowing-base-method)
    for (size_t i = 0; i < all.size(); ++i) at::where_out(all[i], skip, all[i], values.all[i]);
    return *this;
  }
  Stored& operator=(const Stored& values) {  // NOLINT(bugprone-unhandled-self-assignment)
    *this = static_cast<const Each&>(values);
    return *this;
  }

  at::Tensor skip;
};

// Returns the pass's factors, shaped to broadcast over the weights.
Each factors_of(const UpdatePass& pass) {
  Each factors;
  if (!pass.factors.defined()) return factors;
  int64_t begin = 0;
  for (const at::Tensor& weight : pass.weights) {
    const int64_t count = pass.by_unit ? units_of(weight) : 1;
    std::vector<int64_t> shape(weight.dim(), 1);
    if (count != 1) shape[0] = count;
    factors.all.push_back(pass.factors.narrow(0, begin, count).view(shape));
    begin += count;
  }
  return factors;
}

struct AllElements {
  AllElements(const UpdatePass& pass, const at::Tensor& skipped)
      : weight{{pass.weights.vec()}, skipped},
        first{{pass.first.vec()}, skipped},
        second{{pass.second.vec()}, skipped},
        gradient{pass.gradients.vec()},
        factor(factors_of(pass)),
        lr(pass.lr),
        a(pass.a),
        b(pass.b),
        c(pass.c),
        by_unit(pass.by_unit) {}

  void sum_products(int k, const Each& x, const Each& y) {
    TensorVector parts = (x * y).all;
    for (at::Tensor& part : parts) part = part.reshape({by_unit ? units_of(part) : 1, -1}).sum(1);
    keep(k, at::cat(parts));
  }
  void sum_squares(int k, const Each& x) {
    if (by_unit) {
      sum_products(k, x, x);
    } else {
      keep(k, at::stack(at::_foreach_norm(x.all)).square_());
    }
  }
  void keep(int k, const at::Tensor& row) {
    if (!sums.defined()) sums = row.new_zeros({formula::kSums, row.size(0)});
    sums[k].copy_(row);
  }

  Stored weight;
  Stored first;
  Stored second;
  Each gradient;
  Each factor;
  at::Tensor lr;
  at::Tensor a;
  at::Tensor b;
  at::Tensor c;
  bool by_unit;
  at::Tensor sums;
};

}  // namespace

at::Tensor update_pass_on_tensors(const formula::Any& formula, const UpdatePass& pass) {
  AllElements elements(pass, pass.skip.defined() ? pass.skip.to(at::kBool)
                                                 : pass.weights[0].new_zeros({}, at::kBool));
  std::visit([&](const auto& chosen) { chosen(elements); }, formula);
  return elements.sums;
}

}  // namespace trainer
