#pragma once

#include <ATen/Parallel.h>
#include <torch/csrc/autograd/autograd.h>

#include "ops/fast_kernels.h"
#include "ops/simd/target.h"
#include "support/support.h"

namespace trainer::test {

using Tensors = std::vector<at::Tensor>;
using Operation = std::function<at::Tensor(const Tensors&)>;

/// A test of the vector kernels, on each instruction set that this processor runs.
class OnEachTarget : public testing::TestWithParam<std::string> {
 protected:
  static std::vector<std::string> names() {
    std::vector<std::string> all;
    for (const simd::Target& target : simd::runnable_targets()) all.push_back(name_of(target));
    return all;
  }

  void SetUp() override {
    if (!has_simd_kernels()) GTEST_SKIP() << "no AVX2";
    before_ = &simd::target();
    for (const simd::Target& target : simd::runnable_targets()) {
      if (name_of(target) == GetParam()) simd::use_target(target);
    }
    at::manual_seed(0);
  }
  void TearDown() override {
    if (before_ != nullptr) simd::use_target(*before_);
    at::set_num_threads(threads_);
  }

  at::ScalarType any_type() { return rng.chance(0.5) ? at::kFloat : at::kBFloat16; }

  /// Compares the result and the gradients with those of `reference` in float64, and requires the
  /// same bits from another number of threads. Operands may be undefined, and one may be frozen.
  testing::AssertionResult matches(const Operation& operation, const Operation& reference,
                                   const Tensors& operands, double tolerance) {
    const auto frozen = static_cast<size_t>(operands.size() > 1 ? rng.below(12) : 1);
    at::Tensor upstream;
    const auto run = [&](const Operation& chosen, bool widened) {
      Tensors own(operands.size());
      for (size_t i = 0; i < own.size(); ++i) {
        if (!operands[i].defined()) continue;
        own[i] = (widened ? operands[i].to(at::kDouble) : operands[i]).detach();
        own[i].requires_grad_(i != frozen);
      }
      const at::Tensor output = chosen(own);
      if (!upstream.defined()) upstream = at::randn(output.sizes()).to(output.dtype());
      if (output.requires_grad()) output.backward(upstream.to(output.dtype()));
      StateDict results{{"output", output.detach()}};
      for (size_t i = 0; i < own.size(); ++i) {
        if (own[i].defined() && i != frozen)
          results.emplace_back(fmt::format("gradient {}", i), own[i].grad());
      }
      return results;
    };
    at::set_num_threads(1);
    const StateDict alone = run(operation, false);
    at::set_num_threads(rng.between(2, 5));
    const StateDict together = run(operation, false);
    at::set_num_threads(1);
    testing::AssertionResult result = close(alone, run(reference, true), tolerance, tolerance);
    if (result) result = identical(alone, together) << " between numbers of threads";
    for (const at::Tensor& operand : operands) {
      if (operand.defined()) result << ' ' << operand.scalar_type() << operand.sizes();
    }
    return result;
  }

  Rng rng = test_rng(1);

 private:
  static std::string name_of(const simd::Target& target) {
    std::string name(target.name);
    std::erase_if(name, [](char c) { return std::isalnum(c) == 0; });
    return name;
  }

  const simd::Target* before_ = nullptr;
  int threads_ = at::get_num_threads();

 public:
  static auto all() { return testing::ValuesIn(names()); }
};

#define INSTANTIATE_ON_EACH_TARGET(Suite) \
  INSTANTIATE_TEST_SUITE_P(, Suite, Suite::all(), [](const auto& test) { return test.param; })

/// bfloat16 keeps 8 bits, and a result may be rounded twice.
inline double tolerance_for(at::ScalarType type) { return type == at::kFloat ? 1e-5 : 1e-2; }

/// Normal numbers of this type, channels-last if they have four dimensions.
inline at::Tensor drawn(at::IntArrayRef sizes, at::ScalarType type = at::kFloat) {
  const at::Tensor values = at::randn(sizes).to(type);
  return sizes.size() == 4 ? values.contiguous(at::MemoryFormat::ChannelsLast) : values;
}

}  // namespace trainer::test
