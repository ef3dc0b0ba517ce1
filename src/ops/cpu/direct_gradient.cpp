#include <cstring>
#include <utility>

#include "ops/cpu/direct.h"

namespace trainer::cpu {
namespace {

// The weight's gradient is a sum over pixels. A task takes a block of it and some of the pixels.
class WeightGradient {
 public:
  WeightGradient(const ConvShape& s, Values upstream, Values input)
      : s_(s),
        upstream_(upstream),
        input_(input),
        gather_(forward_gather(s, s.taps_per_run())),
        pixels_(gather_, s.batch),
        segments_(segments_of(s, gather_)),
        run_(group_inputs(s) * s.taps_per_run()),
        unfolds_(segments_.size() > 1 && run_ < kShortestRun && run_ % simd::kAmxPanelWidth != 0),
        packing_(packing_of(s)),
        side_(packing_.on_amx ? (packing_.terms() == 1 ? 512 : 384) : 256),
        depth_(kDepthBytes / size_of(s.type)) {}

  void write(float* gradient) const {
    const int64_t together = segments_together();
    const int64_t runs = std::ssize(segments_) / together;
    int64_t down = blocks_of(group_outputs(s_), side_);
    int64_t across = together > 1 ? 1 : blocks_of(run_, side_);
    const auto blocks = [&] { return s_.groups * runs * down * across; };
    // The cuts depend on the shape alone, since they order the sum.
    const int64_t fewest_pixels = packing_.on_amx ? 3072 : 768;
    const int64_t parts =
        std::clamp<int64_t>(pixels_.count() / fewest_pixels, 1, blocks_of(kTasks, blocks()));
    // Shrinks the blocks until the threads get even shares.
    for (const int64_t threads = free_threads();
         parts * blocks() % threads != 0 && parts * blocks() < 4 * threads;) {
      const int64_t height = group_outputs(s_) / down;
      const int64_t width = together > 1 ? 0 : run_ / across;
      if (std::max(height, width / 2) < 64) break;
      ++(width >= std::max<int64_t>(height, 128) ? across : down);
    }
    const int64_t size = s_.outputs * filter_size(s_);
    const Scratch partial(parts > 1 ? parts * size : 0);
    in_parallel(parts * blocks(), [&](int64_t task) {
      const auto digit = [&](int64_t base) { return std::exchange(task, task / base) % base; };
      const int64_t first = digit(runs) * together;
      const Range inputs = share(run_, across, digit(across), /*unit=*/64);
      const Range outputs = share(group_outputs(s_), down, digit(down), /*unit=*/32);
      const int64_t group = digit(s_.groups);
      sum_block(
          {share(pixels_.count(), parts, task), group, {first, first + together}, outputs, inputs},
          parts > 1 ? partial.data() + task * size : gradient);
    });
    if (parts > 1) add_up(partial.data(), parts, size, gradient);
  }

 private:
  // Shorter runs are copied side by side, to fill the tiles.
  static constexpr int64_t kShortestRun = 64;
  static constexpr int64_t kDepthBytes = 512;
  static constexpr int64_t kTasks = 32;

  struct Task {
    Range pixels;
    int64_t group;
    Range segments;
    Range outputs;
    /// The range of inputs that the task takes from each segment.
    Range inputs;
  };

  // Segments in one block share the packing of the upstream gradient, but cannot skip padding.
  int64_t segments_together() const {
    const int64_t all = std::ssize(segments_);
    if (unfolds_) return all;
    if (pixels_.samples_first() && run_ >= kShortestRun) return 1;
    for (const int64_t count : {all, s_.kernel}) {
      if (all % count == 0 && count * run_ <= 2 * side_ &&
          run_ % panels_for(packing_, 1, count * run_).width == 0)
        return count;
    }
    return 1;
  }

  // The next pixels that have any of the task's segments, up to `depth_` of them.
  void take_pixels(const Task& task, int64_t& pixel, std::vector<Row>& rows) const {
    const uint64_t wanted = ~uint64_t{0} >> (kMaxSegments - task.segments.size())
                                                << task.segments.begin;
    rows.clear();
    while (std::ssize(rows) < depth_ && pixel < task.pixels.end) {
      const int64_t kept = std::ssize(rows);
      const Range next{pixel, std::min(pixel + depth_ - kept, task.pixels.end)};
      rows.resize(kept + next.size());
      pixels_(next, &rows[kept]);
      std::erase_if(rows, [&](const Row& row) { return (row.pieces & wanted) == 0; });
      pixel = next.end;
    }
  }

  void sum_block(const Task& task, float* gradient) const {
    const int64_t output = task.group * group_outputs(s_) + task.outputs.begin;
    const std::span segments =
        std::span(segments_).subspan(task.segments.begin, task.segments.size());
    const Epilogue epilogue{
        {gradient + output * filter_size(s_) + segments[0].right + task.inputs.begin}};
    const Values upstream = upstream_ + output;
    const Values input = input_ + (task.group * group_inputs(s_) + task.inputs.begin);
    OuterSum sum(packing_, task.outputs.size(), task.segments.size() * task.inputs.size(),
                 filter_size(s_), depth_);
    const Scratch patches(unfolds_ ? depth_ * filter_size(s_) : 0);
    std::vector<int64_t> offsets((segments.size() + 1) * depth_);
    std::vector<Matrix> right;
    for (size_t i = 1; i <= segments.size(); ++i)
      right.push_back({input, 0, 1, &offsets[i * depth_]});
    if (unfolds_) right = {{patches.as(s_.type), filter_size(s_)}};

    std::vector<Row> rows;
    std::vector<Row> next;
    int64_t pixel = task.pixels.begin;
    take_pixels(task, pixel, next);
    do {
      rows.swap(next);
      take_pixels(task, pixel, next);
      for (int64_t k = 0; k < std::ssize(rows); ++k) {
        const Row& row = rows[k];
        offsets[k] = row.result;
        if (unfolds_) {
          unfold(row, input, patches.as(s_.type) + k * filter_size(s_));
          continue;
        }
        for (int64_t i = 0; i < std::ssize(segments); ++i) {
          const bool inside = (row.pieces >> (task.segments.begin + i) & 1) != 0;
          offsets[(i + 1) * depth_ + k] = inside ? row.left + segments[i].left : simd::kZeroRow;
        }
      }
      simd::Prefetches later;
      for (const Row& row : next) later.add(upstream + row.result, task.outputs.size());
      for (const Row& row : next)
        later.add(input + (row.left + segments.back().left), task.inputs.size());
      sum.add({upstream, 0, 1, offsets.data()}, right, std::ssize(rows),
              next.empty() ? &epilogue : nullptr, &later);
    } while (!next.empty());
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
  Gather gather_;
  GatherRows pixels_;
  std::vector<Segment> segments_;
  /// The number of values in a segment.
  int64_t run_;
  bool unfolds_;
  Packing packing_;
  /// The side of a block, chosen so that its sums and both packed operands fit the L2 cache.
  int64_t side_;
  /// The pixels that are packed at a time.
  int64_t depth_;
};

}  // namespace

void direct_weight_gradient(const ConvShape& s, Values upstream, Values input, float* gradient) {
  WeightGradient(s, upstream, input).write(gradient);
}

}  // namespace trainer::cpu
