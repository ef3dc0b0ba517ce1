#ifdef __x86_64__

#include <immintrin.h>

#include <cstring>

#include "media/resize_kernels.h"

// Both passes rest on vpmaddwd, which multiplies two neighbouring taps by their weights and adds
// them. Loads may run past the last tap, into Image::kSlack at worst; those weights are zero.

namespace trainer::resampling {
namespace {

#define TRAINER_AVX2 __attribute__((target("avx2")))

TRAINER_AVX2 __m256i weight_pair(const int16_t* weights) {
  int32_t pair = 0;
  std::memcpy(&pair, weights, sizeof(pair));
  return _mm256_set1_epi32(pair);
}

TRAINER_AVX2 __m256i load_two(const uint8_t* low, const uint8_t* high) {
  return _mm256_loadu2_m128i(reinterpret_cast<const __m128i*>(high),
                             reinterpret_cast<const __m128i*>(low));
}

// Adds four RGB taps in each lane to that lane's sums for R, G and B.
TRAINER_AVX2 __m256i add_four_taps(__m256i sums, __m256i pixels, const int16_t* weights) {
  const __m256i front = _mm256_broadcastsi128_si256(
      _mm_setr_epi8(0, -1, 3, -1, 1, -1, 4, -1, 2, -1, 5, -1, -1, -1, -1, -1));
  const __m256i back = _mm256_broadcastsi128_si256(
      _mm_setr_epi8(6, -1, 9, -1, 7, -1, 10, -1, 8, -1, 11, -1, -1, -1, -1, -1));
  sums = _mm256_add_epi32(
      sums, _mm256_madd_epi16(_mm256_shuffle_epi8(pixels, front), weight_pair(weights)));
  return _mm256_add_epi32(
      sums, _mm256_madd_epi16(_mm256_shuffle_epi8(pixels, back), weight_pair(weights + 2)));
}

TRAINER_AVX2 __m256i narrow(__m256i low, __m256i high, __m128i shift) {
  return _mm256_packs_epi32(_mm256_sra_epi32(low, shift), _mm256_sra_epi32(high, shift));
}

TRAINER_AVX2 __m256i add_pairs(__m256i sums, __m256i pairs, __m256i weights) {
  return _mm256_add_epi32(sums, _mm256_madd_epi16(pairs, weights));
}

}  // namespace

// Four rows at a time, one in each lane of two registers.
TRAINER_AVX2 void horizontal_avx2(const Image& input, const Filter& filter, int top,
                                  Image& output) {
  const __m128i shift = _mm_cvtsi32_si128(filter.shift);
  const __m256i rounding = _mm256_set1_epi32(filter.rounding());
  const int width = output.width();
  for (int y = 0; y < output.height(); y += 4) {
    std::array<const uint8_t*, 4> in{};
    std::array<uint8_t*, 4> out{};
    for (int i = 0; i < 4; ++i) {
      const int row = std::min(y + i, output.height() - 1);
      in[i] = input.pixel(0, top + row);
      out[i] = output.pixel(0, row);
    }
    for (int x = 0; x < width; ++x) {
      const int16_t* weights = filter.weights_of(x);
      __m256i upper = rounding;
      __m256i lower = rounding;
      for (int k = 0; k < filter.count[x]; k += 4) {
        const ptrdiff_t at = (filter.first[x] + k) * kChannels;
        upper = add_four_taps(upper, load_two(in[0] + at, in[2] + at), weights + k);
        lower = add_four_taps(lower, load_two(in[1] + at, in[3] + at), weights + k);
      }
      const __m256i words = narrow(upper, lower, shift);
      const __m256i bytes = _mm256_packus_epi16(words, words);
      const std::array pixels{_mm256_extract_epi32(bytes, 0), _mm256_extract_epi32(bytes, 1),
                              _mm256_extract_epi32(bytes, 4), _mm256_extract_epi32(bytes, 5)};
      for (int i = 0; i < 4; ++i) {
        // One store of four bytes is faster, and the next pixel overwrites the spare one.
        if (x + 1 < width) {
          std::memcpy(out[i] + x * kChannels, &pixels[i], 4);
        } else {
          std::memcpy(out[i] + x * kChannels, &pixels[i], kChannels);
        }
      }
    }
  }
}

// 32 bytes of a row at a time. The last store spills into the next row, which is written later.
TRAINER_AVX2 void vertical_avx2(const Image& input, const Filter& filter, int top, Image& output) {
  const __m128i shift = _mm_cvtsi32_si128(filter.shift);
  const __m256i zero = _mm256_setzero_si256();
  const ptrdiff_t stride = input.row_bytes();
  for (int y = 0; y < output.height(); ++y) {
    const int count = filter.count[y];
    const int16_t* weights = filter.weights_of(y);
    const uint8_t* in = input.pixel(0, filter.first[y] - top);
    uint8_t* out = output.pixel(0, y);
    for (ptrdiff_t i = 0; i < stride; i += 32) {
      __m256i a = _mm256_set1_epi32(filter.rounding());
      __m256i b = a;
      __m256i c = a;
      __m256i d = a;
      for (int k = 0; k < count; k += 2) {
        const uint8_t* row = in + k * stride + i;
        const uint8_t* next = k + 1 < count ? row + stride : row;
        const __m256i first = _mm256_loadu_si256(reinterpret_cast<const __m256i*>(row));
        const __m256i second = _mm256_loadu_si256(reinterpret_cast<const __m256i*>(next));
        const __m256i low = _mm256_unpacklo_epi8(first, second);
        const __m256i high = _mm256_unpackhi_epi8(first, second);
        const __m256i pair = weight_pair(weights + k);
        a = add_pairs(a, _mm256_unpacklo_epi8(low, zero), pair);
        b = add_pairs(b, _mm256_unpackhi_epi8(low, zero), pair);
        c = add_pairs(c, _mm256_unpacklo_epi8(high, zero), pair);
        d = add_pairs(d, _mm256_unpackhi_epi8(high, zero), pair);
      }
      _mm256_storeu_si256(reinterpret_cast<__m256i*>(out + i),
                          _mm256_packus_epi16(narrow(a, b, shift), narrow(c, d, shift)));
    }
  }
}

}  // namespace trainer::resampling

#endif
