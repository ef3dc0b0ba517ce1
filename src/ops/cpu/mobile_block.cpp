#include "ops/cpu/mobile_block.h"

#include <c10/core/CPUAllocator.h>

#include "ops/simd/depthwise_sheet.h"
#include "ops/simd/rows.h"

namespace trainer::cpu {
namespace {

// With AVX-512, these take 256 KiB.
constexpr int64_t kMaxSheetPixels = 2048;
// A thread's share of the hidden maps is about this large, if one sample's is not larger.
constexpr int64_t kHiddenBytes = 1 << 20;
// On lower maps, the rows that two bands both need cost more than sharing out the channels.
constexpr int64_t kFewestRowsForBands = 28;

int64_t sheet_channels() { return simd::kSheetVectors * simd::target().lanes; }

int64_t sheet_width(const MobileShape& s) {
  const int64_t read = (round_up(s.out_width(), simd::kSheetPoints) - 1) * s.stride + s.kernel;
  return std::max(read, s.left + s.width);
}

// How many bands of rows each sample is cut into.
int64_t count_bands(const MobileShape& s, int64_t panels) {
  const int64_t most_rows =
      std::max<int64_t>((kMaxSheetPixels / sheet_width(s) - s.kernel) / s.stride + 1, s.kernel);
  const int64_t to_share =
      blocks_of(free_threads(), s.batch * (s.height < kFewestRowsForBands ? panels : 1));
  return std::min(round_up(blocks_of(s.out_height(), most_rows), to_share),
                  blocks_of(s.out_height(), s.kernel));
}

float* floats_of(const c10::DataPtr& memory) { return static_cast<float*>(memory.get()); }

}  // namespace

// The rows of the expanded map that a band of the output needs.
class MobileBlock::Sheet {
 public:
  Sheet(const MobileShape& s, Range band, int64_t inputs)
      : top(band.begin * s.stride - s.top),
        rows{std::max<int64_t>(top, 0),
             std::min(top + (band.size() - 1) * s.stride + s.kernel, s.height)},
        width(sheet_width(s)),
        points(s.width),
        memory_(rows.size() * width * sheet_channels()),
        table_(rows.size() * points * int64_t{sizeof(Row) / sizeof(float)}) {
    const int64_t pixel = sheet_channels();
    Row* next = table_.as().as<Row>();
    for (int64_t y = 0; y < rows.size(); ++y) {
      float* const row = data() + y * width * pixel;
      std::fill(row, row + s.left * pixel, 0);
      std::fill(row + (s.left + points) * pixel, row + width * pixel, 0);
      for (int64_t x = 0; x < points; ++x)
        *next++ = {((rows.begin + y) * points + x) * inputs, (y * width + s.left + x) * pixel};
    }
  }

  float* data() const { return memory_.data(); }
  /// Where each pixel lies in its sample's input, and in the sheet.
  std::span<const Row> pixels() const {
    return {table_.as().as<Row>(), static_cast<size_t>(rows.size() * points)};
  }

  /// The input's row under the band's first tap. It may lie in the padding.
  const int64_t top;
  const Range rows;
  const int64_t width;
  const int64_t points;

 private:
  Scratch memory_;
  Scratch table_;
};

MobileBlock::MobileBlock(const MobileLayers& layers, Type type)
    : type_(type),
      channels_(round_up(layers.depthwise.outputs, simd::target().lanes)),
      depthwise_(pack_depthwise(layers.depthwise)),
      projection_(pack_product(layers.projection)) {
  if (layers.expansion) expansion_ = pack_expansion(*layers.expansion);
  for (const MobileLayer& layer : layers.gate) gate_.push_back(pack_product(layer));
}

MobileBlock::Packed MobileBlock::with_room(const MobileLayer& layer, int64_t words) {
  std::vector<float> bias(round_up(layer.outputs, simd::target().lanes));
  if (layer.bias != nullptr) std::copy_n(layer.bias, layer.outputs, bias.begin());
  return {layer.inputs, layer.outputs, layer.activation, std::move(bias),
          c10::GetCPUAllocator()->allocate(words * sizeof(float))};
}

Factor MobileBlock::factor_of(int64_t inputs, int64_t outputs, float* weight) const {
  return {{{weight}, 1, inputs}, {type_}, outputs, inputs, {{0, 0}}};
}

MobileBlock::Packed MobileBlock::pack_product(const MobileLayer& layer) const {
  const Factor factor = factor_of(layer.inputs, layer.outputs, layer.weight);
  Packed packed = with_room(layer, factor.packed_words());
  factor.pack(floats_of(packed.words));
  return packed;
}

Panels MobileBlock::expansion_panel(const Packed& expansion, int64_t channel) const {
  const Packing packing{type_};
  const int64_t steps = packing.steps_for(expansion.inputs);
  const int64_t width = std::min(sheet_channels(), channels_ - channel);
  return {floats_of(expansion.words) + channel * steps, packing, steps, width, width};
}

MobileBlock::Packed MobileBlock::pack_expansion(const MobileLayer& layer) const {
  Packed packed = with_room(layer, channels_ * Packing{type_}.steps_for(layer.inputs));
  for (int64_t channel = 0; channel < channels_; channel += sheet_channels()) {
    Panels panel = expansion_panel(packed, channel);
    panel.columns = std::min(panel.columns, layer.outputs - channel);
    simd::pack({{layer.weight + channel * layer.inputs}, 1, layer.inputs}, layer.inputs, panel);
  }
  return packed;
}

MobileBlock::Packed MobileBlock::pack_depthwise(const MobileLayer& layer) const {
  const int64_t taps = layer.inputs;
  Packed packed = with_room(layer, channels_ * (taps + 1));
  const Panels vectors{floats_of(packed.words), {}, taps + 1, layer.outputs, simd::target().lanes};
  simd::pack({{layer.weight}, 1, taps}, taps, vectors);
  simd::pack({{packed.bias.data()}, 0}, 1, vectors, taps);
  return packed;
}

void MobileBlock::fill_sheet(const Sheet& sheet, Values pixels, int64_t channel) const {
  if (!expansion_) {
    return simd::copy_to_sheet(pixels + channel, sheet.pixels(),
                               std::min(sheet_channels(), depthwise_.outputs - channel),
                               sheet.data());
  }
  const Panels panel = expansion_panel(*expansion_, channel);
  const int64_t next = channel + panel.width;
  simd::Prefetches later;
  later.add({panel.words + panel.size()}, std::min(panel.width, channels_ - next) * panel.steps);
  later.add({floats_of(depthwise_.words) + channel * (depthwise_.inputs + 1)},
            panel.width * (depthwise_.inputs + 1));
  const simd::Piece all{0, expansion_->inputs};
  const Epilogue epilogue{.result = {sheet.data()},
                          .bias = &expansion_->bias[channel],
                          .activation = expansion_->activation};
  simd::multiply_narrow({.left = pixels,
                         .rows = sheet.pixels(),
                         .pieces = {&all, 1},
                         .right = panel,
                         .epilogue = &epilogue,
                         .later = &later});
}

void MobileBlock::convolve(const MobileShape& s, Values input, Hidden hidden) const {
  const int64_t lanes = simd::target().lanes;
  const int64_t inputs = expansion_ ? expansion_->inputs : depthwise_.outputs;
  const int64_t panels = blocks_of(channels_, sheet_channels());
  const int64_t bands = count_bands(s, panels);
  const int64_t parts = std::min(blocks_of(free_threads(), s.batch * bands), panels);
  in_parallel(s.batch * bands * parts, [&](int64_t task) {
    const int64_t sample = task / parts / bands;
    const Range band = share(s.out_height(), bands, task / parts % bands);
    const Range part = share(channels_, parts, task % parts, sheet_channels());
    const Sheet sheet(s, band, inputs);
    const int64_t row = sample * s.out_height() + band.begin;
    for (int64_t channel = part.begin; channel < part.end; channel += lanes) {
      const int64_t in_sheet = channel % sheet_channels();
      if (in_sheet == 0) fill_sheet(sheet, input + sample * s.height * s.width * inputs, channel);
      simd::convolve_sheet(
          {.sheet = sheet.data() + in_sheet,
           .height = sheet.rows.size(),
           .width = sheet.width,
           .kernel = s.kernel,
           .stride = s.stride,
           .top = sheet.top - sheet.rows.begin,
           .weights = floats_of(depthwise_.words) + channel * (depthwise_.inputs + 1),
           .activation = depthwise_.activation,
           .rows = band.size(),
           .points = s.out_width(),
           .result = hidden.maps + (row * s.out_width() * channels_ + channel),
           .channels = channels_,
           .sums = gate_.empty() ? nullptr : hidden.row_sums + row * channels_ + channel});
    }
  });
}

void MobileBlock::multiply_by(const Packed& layer, Values left, int64_t left_stride, int64_t rows,
                              Values result, Values addend) const {
  const auto locate = [left_stride, outputs = layer.outputs](Range range, Row* located) {
    for (int64_t i = range.begin; i < range.end; ++i) *located++ = {i * left_stride, i * outputs};
  };
  multiply({left,
            rows,
            locate,
            factor_of(layer.inputs, layer.outputs, nullptr),
            {result, layer.bias.data(), addend, layer.activation},
            floats_of(layer.words)});
}

void MobileBlock::gate(const MobileShape& s, Hidden hidden) const {
  const int64_t pixels = s.out_height() * s.out_width();
  const int64_t widest =
      std::max(std::ranges::max_element(gate_, {}, &Packed::outputs)->outputs, channels_);
  const Scratch first(s.batch * widest);
  const Scratch second(s.batch * widest);
  Values vectors = first.as(type_);
  Values spare = second.as(type_);
  const std::vector<float> shares(channels_, 1 / static_cast<float>(pixels));
  for (int64_t sample = 0; sample < s.batch; ++sample) {
    float* const sums = hidden.row_sums + sample * s.out_height() * channels_;
    simd::add_rows({s.out_height() - 1, channels_}, {sums + channels_}, {}, sums);
    simd::scale_rows({1, channels_}, {sums}, shares.data(), nullptr, vectors + sample * channels_);
  }
  int64_t width = channels_;
  for (const Packed& layer : gate_) {
    if (&layer == &gate_.back()) spare.type = Type::kFloat;
    multiply_by(layer, vectors, width, s.batch, spare);
    std::swap(vectors, spare);
    width = layer.outputs;
  }
  const int64_t parts = blocks_of(free_threads(), s.batch);
  in_parallel(s.batch * parts, [&](int64_t task) {
    const int64_t sample = task / parts;
    const Range rows = share(pixels, parts, task % parts);
    std::vector<float> scales(channels_);
    std::copy_n(vectors.as<float>() + sample * width, width, scales.begin());
    const Values maps = hidden.maps + (sample * pixels + rows.begin) * channels_;
    simd::scale_cached_rows({rows.size(), channels_}, scales.data(), maps);
  });
}

void MobileBlock::run(const MobileShape& shape, Values input, Values addend, Values result) const {
  const int64_t pixels = shape.out_height() * shape.out_width();
  const int64_t bytes = pixels * channels_ * size_of(type_);
  const int64_t most =
      std::min(std::max<int64_t>(kHiddenBytes / bytes, 1) * free_threads(), shape.batch);
  const Scratch maps(blocks_of(most * bytes, sizeof(float)));
  const Scratch row_sums(most * shape.out_height() * channels_);
  const Hidden hidden{maps.as(type_), row_sums.data()};
  const int64_t inputs = expansion_ ? expansion_->inputs : depthwise_.outputs;
  const int64_t groups = blocks_of(shape.batch, most);
  for (int64_t group = 0; group < groups; ++group) {
    const Range samples = share(shape.batch, groups, group, std::min(free_threads(), most));
    MobileShape part = shape;
    part.batch = samples.size();
    convolve(part, input + samples.begin * shape.height * shape.width * inputs, hidden);
    if (!gate_.empty()) gate(part, hidden);
    const int64_t at = samples.begin * pixels * projection_.outputs;
    multiply_by(projection_, hidden.maps, channels_, part.batch * pixels, result + at, addend + at);
  }
}

}  // namespace trainer::cpu
