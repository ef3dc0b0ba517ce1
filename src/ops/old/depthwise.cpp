#include "ops/old/vector.h"

namespace trainer::simd {
namespace {

// The taps along one axis that connect a pixel of the target to pixels of the source.
struct Reach {
  Reach(const ConvShape& s, bool backwards, int64_t place, int64_t source_side) {
    if (backwards) {
      int64_t from = std::min((place + s.padding) / s.stride, source_side - 1);
      for (int64_t tap = place + s.padding - from * s.stride; tap < s.kernel && from >= 0;
           tap += s.stride)
        links[count++] = {tap, from--};
    } else {
      for (int64_t tap = 0, from = place * s.stride - s.padding; tap < s.kernel; ++tap, ++from) {
        if (from >= 0 && from < source_side) links[count++] = {tap, from};
      }
    }
  }

  struct Link {
    int64_t tap;
    int64_t source;
  };
  std::array<Link, kLargestDepthwise> links;
  int64_t count = 0;
};

// Both directions gather each pixel of the target from a list of taps.
void gather(const ConvShape& s, bool backwards, const float* source, const float* weight,
            const float* bias, float* target) {
  const int64_t channels = s.inputs;
  const int64_t area = s.kernel * s.kernel;
  const Scratch by_tap(area * channels);
  for (int64_t tap = 0; tap < area; ++tap) {
    for (int64_t c = 0; c < channels; ++c)
      by_tap.data()[tap * channels + c] = weight[c * area + tap];
  }
  const int64_t height = backwards ? s.height : s.out_height();
  const int64_t width = backwards ? s.width : s.out_width();
  const int64_t source_height = backwards ? s.out_height() : s.height;
  const int64_t source_width = backwards ? s.out_width() : s.width;
  for_each_item(s.batch * height, [&](int64_t row) {
    const Reach down(s, backwards, row % height, source_height);
    const float* image = source + row / height * source_height * source_width * channels;
    for (int64_t x = 0; x < width; ++x) {
      const Reach across(s, backwards, x, source_width);
      std::array<std::array<const float*, 2>, kLargestDepthwise * kLargestDepthwise> pairs;
      int64_t count = 0;
      for (int64_t i = 0; i < down.count; ++i) {
        for (int64_t j = 0; j < across.count; ++j) {
          pairs[count++] = {
              image + (down.links[i].source * source_width + across.links[j].source) * channels,
              by_tap.data() + (down.links[i].tap * s.kernel + across.links[j].tap) * channels};
        }
      }
      float* pixel = target + (row * width + x) * channels;
      // Of the source, only the lowest row is new.
      const float* newest = count == 0 ? image : pairs[backwards ? 0 : count - 1][0];
      for_channel_blocks(channels, [&](int64_t c, auto sums) {
        fetch_ahead(newest + c * s.stride, std::ssize(sums) * kLanes * s.stride);
        fetch_ahead(pixel + c, std::ssize(sums) * kLanes);
        for (int64_t i = 0; i < count; ++i) {
          for (int64_t v = 0; v < std::ssize(sums); ++v)
            sums[v] += load(pairs[i][0] + c + v * kLanes) * load(pairs[i][1] + c + v * kLanes);
        }
        for (const Vector sum : sums) {
          store(pixel + c, bias != nullptr ? sum + load(bias + c) : sum);
          c += kLanes;
        }
      });
    }
  });
}

// Adds one row of outputs' share to sums[tap][channel].
void add_row_gradient(const ConvShape& s, int64_t row, const float* upstream, const float* input,
                      float* sums_by_tap) {
  const int64_t channels = s.inputs;
  const int64_t width = s.out_width();
  const Reach down(s, /*backwards=*/false, row % s.out_height(), s.height);
  const float* image = input + row / s.out_height() * s.height * s.width * channels;
  const float* outputs = upstream + row * width * channels;
  for (int64_t tap = 0; tap < s.kernel; ++tap) {
    const int64_t shift = tap - s.padding;
    const int64_t begin = blocks_of(std::max<int64_t>(-shift, 0), s.stride);
    const int64_t end = std::min(blocks_of(s.width - shift, s.stride), width);
    for (int64_t i = 0; i < down.count; ++i) {
      const float* inputs = image + down.links[i].source * s.width * channels;
      float* target = sums_by_tap + (down.links[i].tap * s.kernel + tap) * channels;
      for_channel_blocks(channels, [&](int64_t c, auto sums) {
        for (int64_t x = begin; x < end; ++x) {
          for (int64_t v = 0; v < std::ssize(sums); ++v) {
            sums[v] += load(outputs + x * channels + c + v * kLanes) *
                       load(inputs + (x * s.stride + shift) * channels + c + v * kLanes);
          }
        }
        for (const Vector sum : sums) {
          store(target + c, load(target + c) + sum);
          c += kLanes;
        }
      });
    }
  }
}

void depthwise_weight_gradient(const ConvShape& s, const float* upstream, const float* input,
                               float* gradient) {
  const int64_t rows = s.batch * s.out_height();
  const int64_t tasks = std::min<int64_t>(rows, int64_t{4} * omp_get_max_threads());
  const int64_t area = s.kernel * s.kernel;
  const int64_t size = area * s.inputs;
  const Scratch partial(tasks * size);
  in_parallel(tasks, [&](int64_t task) {
    const Share share(rows, tasks, task);
    std::fill_n(partial.data() + task * size, size, 0);
    for (int64_t row = share.begin; row < share.end; ++row)
      add_row_gradient(s, row, upstream, input, partial.data() + task * size);
  });
  float* total = partial.data();
  for (int64_t task = 1; task < tasks; ++task) {
    for (int64_t i = 0; i < size; ++i) total[i] += total[task * size + i];
  }
  for (int64_t tap = 0; tap < area; ++tap) {
    for (int64_t c = 0; c < s.inputs; ++c) gradient[c * area + tap] = total[tap * s.inputs + c];
  }
}

}  // namespace

const ConvKernels kDepthwise{
    [](const ConvShape& s, const float* input, const float* weight, const float* bias,
       float* output) { gather(s, /*backwards=*/false, input, weight, bias, output); },
    [](const ConvShape& s, const float* upstream, const float* weight, float* gradient) {
      gather(s, /*backwards=*/true, upstream, weight, nullptr, gradient);
    },
    depthwise_weight_gradient};

}  // namespace trainer::simd
