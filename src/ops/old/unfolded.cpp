// Convolution as a matrix product, with a row for each output pixel.

#include "ops/old/vector.h"

namespace trainer::simd {
namespace {

int64_t output_rows(const ConvShape& s) { return s.batch * s.out_height() * s.out_width(); }
int64_t patch_size(const ConvShape& s) { return s.kernel * s.kernel * s.inputs; }

void patches_forward(const ConvShape& s, const float* patches, const float* weight,
                     const float* bias, float* output) {
  const int64_t size = patch_size(s);
  multiply({output_rows(s),
            s.outputs,
            size,
            {patches, size},
            {weight, 1, size},
            output,
            s.outputs,
            /*accumulate=*/false,
            bias});
}

void patches_gradient(const ConvShape& s, const float* upstream, const float* weight,
                      float* gradient) {
  const int64_t size = patch_size(s);
  multiply(
      {output_rows(s), size, s.outputs, {upstream, s.outputs}, {weight, size}, gradient, size});
}

template <bool kAccumulate>
void filters_gradient(const ConvShape& s, const float* upstream, const float* patches,
                      float* gradient) {
  const int64_t size = patch_size(s);
  multiply({s.outputs,
            size,
            output_rows(s),
            {upstream, 1, s.outputs},
            {patches, size},
            gradient,
            size,
            kAccumulate});
}

// Calls visit(part, input offset, output offset, patches) for a few samples at a time, so that
// their patches stay in the cache.
template <class Visit>
void for_each_part(const ConvShape& s, const Visit& visit) {
  const int64_t pixels = s.out_height() * s.out_width();
  const int64_t rows = std::max<int64_t>((1 << 20) / patch_size(s), 1024);
  const int64_t parts = std::min(blocks_of(output_rows(s), rows), s.batch);
  const Scratch patches(blocks_of(s.batch, parts) * pixels * patch_size(s));
  for (int64_t index = 0; index < parts; ++index) {
    const Share samples(s.batch, parts, index);
    ConvShape part = s;
    part.batch = samples.size();
    visit(part, samples.begin * s.height * s.width * s.inputs, samples.begin * pixels * s.outputs,
          patches.data());
  }
}

// The columns of a kernel that lie inside the image, in values rather than pixels.
struct Overlap {
  Overlap(const ConvShape& s, int64_t x)
      : left((x * s.stride - s.padding) * s.inputs),
        begin(std::clamp<int64_t>(-left, 0, s.kernel * s.inputs)),
        end(std::clamp(s.width * s.inputs - left, begin, s.kernel * s.inputs)) {}

  int64_t left;
  int64_t begin;
  int64_t end;
};

void unfold(const ConvShape& s, const float* input, float* patches) {
  const int64_t height = s.out_height();
  const int64_t width = s.out_width();
  const int64_t span = s.kernel * s.inputs;
  for_each_item(s.batch * height, [&](int64_t row) {
    const int64_t top = row % height * s.stride - s.padding;
    const float* image = input + row / height * s.height * s.width * s.inputs;
    float* target = patches + row * width * patch_size(s);
    for (int64_t x = 0; x < width; ++x) {
      const Overlap inside(s, x);
      for (int64_t y = top; y < top + s.kernel; ++y, target += span) {
        const bool hits = y >= 0 && y < s.height;
        if (!hits || inside.end - inside.begin < span) std::fill_n(target, span, 0);
        if (!hits) continue;
        std::copy_n(image + y * s.width * s.inputs + inside.left + inside.begin,
                    inside.end - inside.begin, target + inside.begin);
      }
    }
  });
}

// The transpose of unfold(). Each row of the image gathers, so no two threads meet.
void fold(const ConvShape& s, const float* patches, float* image) {
  const int64_t height = s.out_height();
  const int64_t width = s.out_width();
  for_each_item(s.batch * s.height, [&](int64_t row) {
    float* target = image + row * s.width * s.inputs;
    std::fill_n(target, s.width * s.inputs, 0);
    for (int64_t tap = 0; tap < s.kernel; ++tap) {
      const int64_t top = row % s.height + s.padding - tap;
      if (top < 0 || top % s.stride != 0 || top / s.stride >= height) continue;
      const float* source = patches +
                            (row / s.height * height + top / s.stride) * width * patch_size(s) +
                            tap * s.kernel * s.inputs;
      for (int64_t x = 0; x < width; ++x, source += patch_size(s)) {
        const Overlap inside(s, x);
        for (int64_t i = inside.begin; i < inside.end; ++i) target[inside.left + i] += source[i];
      }
    }
  });
}

void unfolded_forward(const ConvShape& s, const float* input, const float* weight,
                      const float* bias, float* output) {
  for_each_part(s, [&](const ConvShape& part, int64_t in, int64_t out, float* patches) {
    unfold(part, input + in, patches);
    patches_forward(part, patches, weight, bias, output + out);
  });
}

void unfolded_input_gradient(const ConvShape& s, const float* upstream, const float* weight,
                             float* gradient) {
  for_each_part(s, [&](const ConvShape& part, int64_t in, int64_t out, float* patches) {
    patches_gradient(part, upstream + out, weight, patches);
    fold(part, patches, gradient + in);
  });
}

void unfolded_weight_gradient(const ConvShape& s, const float* upstream, const float* input,
                              float* gradient) {
  for_each_part(s, [&](const ConvShape& part, int64_t in, int64_t out, float* patches) {
    unfold(part, input + in, patches);
    (in == 0 ? filters_gradient<false> : filters_gradient<true>)(part, upstream + out, patches,
                                                                 gradient);
  });
}

}  // namespace

// A 1x1 kernel's patches are the pixels themselves.
const ConvKernels kPointwise{patches_forward, patches_gradient, filters_gradient<false>};
const ConvKernels kUnfolded{unfolded_forward, unfolded_input_gradient, unfolded_weight_gradient};

}  // namespace trainer::simd
