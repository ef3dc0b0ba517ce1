// Convolution as a matrix product with a row for each pixel and a segment for each tap.

#include <cstring>
#include <utility>

#include "ops/cpu/sweep.h"

namespace trainer::cpu {
namespace {

int64_t group_inputs(const ConvShape& s) { return s.inputs / s.groups; }
int64_t group_outputs(const ConvShape& s) { return s.outputs / s.groups; }
int64_t filter_size(const ConvShape& s) { return s.kernel * s.kernel * group_inputs(s); }

std::vector<Segment> segments_of(const ConvShape& s, const Sweep& sweep) {
  std::vector<Segment> segments;
  segments.reserve(sweep.taps.size());
  for (const Tap& tap : sweep.taps)
    segments.push_back({sweep.source.offset(0, tap.down, tap.right), tap.index * group_inputs(s)});
  return segments;
}

Factor forward_factor(const ConvShape& s, float* weight) {
  return {{{weight}, 1, filter_size(s)},
          s.type,
          group_outputs(s),
          group_inputs(s) * s.taps_per_run(),
          segments_of(s, forward_sweep(s, s.taps_per_run())),
          s.groups,
          group_outputs(s) * filter_size(s)};
}

void direct_forward(const ConvShape& s, Values input, float* weight, float* packed,
                    const Epilogue& epilogue) {
  const Sweep sweep = forward_sweep(s, s.taps_per_run());
  const SweepRows rows(sweep, s.batch);
  multiply({input, rows.count(), std::cref(rows), forward_factor(s, weight), epilogue, packed});
}

void direct_input_gradient(const ConvShape& s, Values upstream, float* weight,
                           const Epilogue& epilogue) {
  for (const Sweep& sweep : backward_sweeps(s)) {
    const SweepRows rows(sweep, s.batch);
    const Factor factor{{{weight}, filter_size(s)},
                        s.type,
                        group_inputs(s),
                        group_outputs(s),
                        segments_of(s, sweep),
                        s.groups,
                        group_outputs(s) * filter_size(s)};
    multiply({upstream, rows.count(), std::cref(rows), factor, epilogue});
  }
}

// The weight's gradient is a sum over pixels. A task takes a block of it and some of the pixels.
class WeightGradient {
 public:
  WeightGradient(const ConvShape& s, Values upstream, Values input)
      : s_(s),
        upstream_(upstream),
        input_(input),
        sweep_(forward_sweep(s, s.taps_per_run())),
        pixels_(sweep_, s.batch),
        segments_(segments_of(s, sweep_)),
        run_(group_inputs(s) * s.taps_per_run()),
        unfolds_(segments_.size() > 1 && run_ < kShortestRun),
        depth_(kDepthSteps * (s.type == Type::kFloat ? 1 : 2)) {}

  void write(float* gradient) const {
    const int64_t columns = unfolds_ ? filter_size(s_) : run_;
    const int64_t runs = unfolds_ ? 1 : std::ssize(segments_);
    const int64_t down = blocks_of(group_outputs(s_), kBlockSide);
    const int64_t across = blocks_of(columns, kBlockSide);
    const int64_t blocks = s_.groups * runs * down * across;
    // By shape alone, since these cuts order the sum.
    const int64_t parts = std::clamp<int64_t>(pixels_.count() / kFewestPixels, 1,
                                              blocks_of(kTasks, blocks));
    const int64_t size = s_.outputs * filter_size(s_);
    const Scratch partial(parts > 1 ? parts * size : 0);
    in_parallel(parts * blocks, [&](int64_t task) {
      const auto digit = [&](int64_t base) { return std::exchange(task, task / base) % base; };
      const int64_t run = digit(runs);
      const Range inputs = share(columns, across, digit(across), /*unit=*/64);
      const Range outputs = share(group_outputs(s_), down, digit(down), /*unit=*/16);
      const int64_t group = digit(s_.groups);
      sum_block({share(pixels_.count(), parts, task), group, run, outputs, inputs},
                parts > 1 ? partial.data() + task * size : gradient);
    });
    if (parts > 1) add_up(partial.data(), parts, size, gradient);
  }

 private:
  // A block's sums and both its packed operands then fit an L2 cache of 1 MiB.
  static constexpr int64_t kBlockSide = 256;
  static constexpr int64_t kDepthSteps = 128;
  // Shorter runs are copied side by side, to fill the tiles.
  static constexpr int64_t kShortestRun = 64;
  static constexpr int64_t kFewestPixels = 768;
  static constexpr int64_t kTasks = 32;

  struct Task {
    Range pixels;
    int64_t group;
    int64_t run;
    Range outputs;
    Range inputs;
  };

  void sum_block(const Task& task, float* gradient) const {
    const int64_t output = task.group * group_outputs(s_) + task.outputs.begin;
    const Epilogue epilogue{
        {gradient + output * filter_size(s_) + segments_[task.run].right + task.inputs.begin}};
    const Values input = input_ + task.group * group_inputs(s_);
    OuterSum sum(s_.type, task.outputs.size(), task.inputs.size(), filter_size(s_), depth_);
    const Scratch patches(unfolds_ ? depth_ * filter_size(s_) : 0);
    std::vector<Row> rows(depth_);
    std::vector<int64_t> upstream_offsets(depth_);
    std::vector<int64_t> input_offsets(depth_);
    int64_t pixel = task.pixels.begin;
    while (pixel < task.pixels.end) {
      int64_t count = 0;
      while (count < depth_ && pixel < task.pixels.end) {
        const Range next{pixel, std::min(pixel + depth_ - count, task.pixels.end)};
        pixels_(next, rows.data());
        pixel = next.end;
        for (const Row& row : std::span(rows.data(), next.size())) {
          if (unfolds_) {
            unfold(row, input, patches.as(s_.type) + count * filter_size(s_));
          } else if ((row.pieces >> task.run & 1) == 0) {
            continue;
          }
          upstream_offsets[count] = row.result;
          input_offsets[count++] = row.left + segments_[task.run].left;
        }
      }
      const Matrix right =
          unfolds_ ? Matrix{patches.as(s_.type), filter_size(s_)} : Matrix{input, 0, 1, input_offsets.data()};
      sum.add({upstream_ + output, 0, 1, upstream_offsets.data()}, right.moved(task.inputs.begin),
              count, pixel == task.pixels.end ? &epilogue : nullptr);
    }
  }

  void unfold(const Row& row, Values input, Values patch) const {
    const size_t bytes = run_ * size_of(s_.type);
    for (size_t i = 0; i < segments_.size(); ++i) {
      void* const target = (patch + segments_[i].right).data;
      if ((row.pieces >> i & 1) != 0) {
        std::memcpy(target, (input + (row.left + segments_[i].left)).data, bytes);
      } else {
        std::memset(target, 0, bytes);
      }
    }
  }

  const ConvShape& s_;
  Values upstream_;
  Values input_;
  Sweep sweep_;
  SweepRows pixels_;
  std::vector<Segment> segments_;
  /// The values of a segment.
  int64_t run_;
  bool unfolds_;
  /// The pixels that are packed at a time.
  int64_t depth_;
};

}  // namespace

const ConvKernels kDirect{
    [](const ConvShape& s) { return forward_factor(s, nullptr).packed_words(); },
    [](const ConvShape& s, float* weight, float* packed) { forward_factor(s, weight).pack(packed); },
    direct_forward, direct_input_gradient,
    [](const ConvShape& s, Values upstream, Values input, float* gradient) {
      WeightGradient(s, upstream, input).write(gradient);
    }};

}  // namespace trainer::cpu
