#include "ops/simd/pool.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/simd/pool.cpp"
#include <hwy/foreach_target.h>

#include "ops/simd/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace trainer::simd::HWY_NAMESPACE {
namespace {

constexpr hn::RebindToSigned<Floats> kIndices;
constexpr hn::Rebind<uint8_t, Floats> kBytes;

template <class Visit>
HWY_INLINE void for_each_tap(const PoolRows& pool, const Row& row, const Visit& visit) {
  for (uint64_t bits = row.pieces; bits != 0; bits &= bits - 1) {
    const PoolTap& tap = pool.taps[hwy::Num0BitsBelowLS1Bit_Nonzero64(bits)];
    visit(row.left + tap.offset, hn::Set(kIndices, tap.index));
  }
}

// As in LibTorch, the first of equal values wins, and NaN beats all.
template <class T, bool kKeepsWinners>
void pool_as(PoolRows pool) {
  for (const Row& row : pool.rows) {
    const int32_t first = pool.taps[hwy::Num0BitsBelowLS1Bit_Nonzero64(row.pieces)].index;
    for (int64_t c = 0; c < pool.channels; c += kLanes) {
      const int64_t count = pool.channels - c;
      Vector best = splat(-INFINITY);
      auto winner = hn::Set(kIndices, first);
      for_each_tap(pool, row, [&](int64_t at, auto index) {
        const Vector value = load(pool.source.as<T>() + at + c, count);
        const auto wins = hn::Or(value > best, hn::IsNaN(value));
        best = hn::IfThenElse(wins, value, best);
        winner = hn::IfThenElse(hn::RebindMask(kIndices, wins), index, winner);
      });
      store(best, pool.target.as<T>() + row.result + c, count);
      if (!kKeepsWinners) continue;
      const auto bytes = hn::DemoteTo(kBytes, winner);
      if (count >= kLanes) {
        hn::StoreU(bytes, kBytes, pool.winners + row.result + c);
      } else {
        hn::StoreN(bytes, kBytes, pool.winners + row.result + c, count);
      }
    }
  }
}

template <class T>
void route_as(PoolRows pool) {
  for (const Row& row : pool.rows) {
    for (int64_t c = 0; c < pool.channels; c += kLanes) {
      const int64_t count = pool.channels - c;
      Vector sum = zero();
      for_each_tap(pool, row, [&](int64_t at, auto index) {
        const uint8_t* winners = pool.winners + at + c;
        const auto bytes =
            count >= kLanes ? hn::LoadU(kBytes, winners) : hn::LoadN(kBytes, winners, count);
        const auto won = hn::RebindMask(kFloats, hn::PromoteTo(kIndices, bytes) == index);
        sum += hn::IfThenElseZero(won, load(pool.source.as<T>() + at + c, count));
      });
      store(sum, pool.target.as<T>() + row.result + c, count);
    }
  }
}

void pool_maxima(const PoolRows& pool) {
  with_type(pool.source.type, [&]<class T>(T) {
    (pool.winners != nullptr ? pool_as<T, true> : pool_as<T, false>)(pool);
  });
}

void route_to_winners(const PoolRows& pool) {
  with_type(pool.source.type, [&]<class T>(T) { route_as<T>(pool); });
}

}  // namespace
}  // namespace trainer::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace trainer::simd {

HWY_EXPORT(pool_maxima);
void pool_maxima(const PoolRows& pool) { HWY_DYNAMIC_DISPATCH(pool_maxima)(pool); }

HWY_EXPORT(route_to_winners);
void route_to_winners(const PoolRows& pool) { HWY_DYNAMIC_DISPATCH(route_to_winners)(pool); }

}  // namespace trainer::simd
#endif
