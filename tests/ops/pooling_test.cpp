#include "ops/max_pool.h"
#include "ops/squeeze_excite.h"
#include "ops/targets.h"

namespace trainer::test {
namespace {

class Pooling : public OnEachTarget {
 protected:
  at::Tensor any_maps() {
    return drawn({rng.between(1, 5), rng.between(1, 70), rng.between(1, 13), rng.between(1, 13)},
                 any_type());
  }
};

TEST_P(Pooling, MaxPoolPicksLibTorchsWinnerAmongEqualValues) {
  for (int i = 0; i < 60; ++i) {
    const at::Tensor maps = any_maps().round();
    ASSERT_TRUE(matches([](const Tensors& x) { return max_pool_3x3_stride_2(x[0]); },
                        [](const Tensors& x) { return at::max_pool2d(x[0], 3, 2, 1); }, {maps},
                        tolerance_for(maps.scalar_type())));
    const at::NoGradGuard no_grad;
    ASSERT_TRUE(max_pool_3x3_stride_2(maps).equal(at::max_pool2d(maps, 3, 2, 1)));
  }
  const at::Tensor maps = drawn({2, 5, 60, 60});
  maps[0][2][3][3] = NAN;
  for (const bool records : {true, false}) {
    const at::AutoGradMode mode(records);
    EXPECT_TRUE(max_pool_3x3_stride_2(maps).allclose(at::max_pool2d(maps, 3, 2, 1), 0, 0,
                                                     /*equal_nan=*/true));
  }
}

TEST_P(Pooling, SqueezeExcite) {
  for (int i = 0; i < 40; ++i) {
    const at::Tensor maps = any_maps();
    ASSERT_TRUE(matches(
        [](const Tensors& x) {
          return squeeze_excite(x[0],
                                [&](const at::Tensor& means) { return (means * x[1]).sigmoid(); });
        },
        [](const Tensors& x) {
          return x[0] * (x[0].mean({2, 3}, /*keepdim=*/true) * x[1]).sigmoid();
        },
        {maps, drawn({maps.size(1), 1, 1})}, tolerance_for(maps.scalar_type())));
  }
}

INSTANTIATE_ON_EACH_TARGET(Pooling);

}  // namespace
}  // namespace trainer::test
