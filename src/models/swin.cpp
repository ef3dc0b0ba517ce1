// The Swin Transformer as in timm. Maps are [N, H, W, C] throughout.

#include <numeric>

#include "core/error.h"
#include "models/families.h"
#include "trainer/models/layers/drop.h"
#include "trainer/models/layers/functions.h"
#include "trainer/models/layers/transformer.h"

namespace trainer {
namespace {

constexpr double kSwinEps = 1e-5;
constexpr int64_t kPatch = 4;
constexpr int64_t kHeadWidth = 32;
constexpr const char* kBiasTable = "relative_position_bias_table";

struct SwinShape {
  std::array<int, 4> depths;
  /// The width of the first stage; each later stage doubles it.
  int64_t width;
  int64_t window;
};

// How one side of a map is cut into windows.
struct Axis {
  Axis(int64_t length, int64_t wanted, bool shifted)
      : side(length),
        window(std::min(length, wanted)),
        shift(shifted && length > wanted ? wanted / 2 : 0),
        windows((side + window - 1) / window) {}

  int64_t padding() const { return windows * window - side; }
  int64_t offsets() const { return 2 * window - 1; }
  // The table index of the offset between each two places of a window.
  at::Tensor offset_indices() const {
    return at::arange(window).unsqueeze(1) - at::arange(window) + (window - 1);
  }
  // Tells apart the places that the shift has wrapped around.
  at::Tensor wrapped() const {
    return at::arange(windows * window).ge(windows * window - shift).to(at::kLong);
  }

  int64_t side;
  int64_t window;
  int64_t shift;
  int64_t windows;
};

// timm's way, as a [to, from] matrix: the old offsets are spread out geometrically until they span
// the new ones, which then interpolate linearly between them.
at::Tensor offset_resampling(int64_t from, int64_t to) {
  const int64_t half = from / 2;
  const int64_t reach = to / 2;
  double ratio = 1;
  for (double low = 1.01, high = 1.5; high - low > 1e-6;) {
    ratio = (low + high) / 2;
    ((std::pow(ratio, half) - 1) / (ratio - 1) > static_cast<double>(reach) ? high : low) = ratio;
  }
  const at::Tensor offsets = at::arange(-reach, reach + 1, at::kDouble).unsqueeze(1);
  // Inverts the spreading, which puts the old offset i at (ratio^i - 1) / (ratio - 1).
  const at::Tensor cell = (offsets.abs() * (ratio - 1)).log1p().div(std::log(ratio)).floor();
  const at::Tensor width = at::pow(ratio, cell);
  const at::Tensor place =
      (cell + (offsets.abs() - (width - 1) / (ratio - 1)) / width).clamp_max(half) * offsets.sign();
  return (1 - (place - at::arange(-half, from - half, at::kDouble)).abs())
      .clamp_min(0)
      .to(at::kFloat);
}

class WindowAttention : public Attention {
 public:
  WindowAttention(int64_t width, const Axis& rows, const Axis& columns)
      : Attention(width, width / kHeadWidth),
        rows_(rows),
        columns_(columns),
        table_(register_parameter(
            kBiasTable, at::empty({rows.offsets() * columns.offsets(), width / kHeadWidth}))) {
    indices_ = (rows.offset_indices().view({rows.window, 1, rows.window, 1}) * columns.offsets() +
                columns.offset_indices().view({1, columns.window, 1, columns.window}))
                   .flatten();
    if (!shifts()) return;
    const at::Tensor regions =
        to_windows((2 * rows.wrapped().unsqueeze(1) + columns.wrapped()).unsqueeze(0).unsqueeze(3))
            .squeeze(0);
    mask_ = regions.ne(regions.transpose(1, 2)).unsqueeze(1).mul(-100.0);
  }

  at::Tensor forward(const at::Tensor& input) override {
    at::Tensor x = shifts() ? input.roll({-rows_.shift, -columns_.shift}, {1, 2}) : input;
    if (rows_.padding() + columns_.padding() > 0)
      x = at::constant_pad_nd(x, {0, 0, 0, columns_.padding(), 0, rows_.padding()});
    x = from_windows(attend(to_windows(x), bias()))
            .slice(1, 0, rows_.side)
            .slice(2, 0, columns_.side);
    return shifts() ? x.roll({rows_.shift, columns_.shift}, {1, 2}) : x;
  }

  void reset_parameters() override { table_.normal_(0, 0.02); }

  at::Tensor resize_table(const at::Tensor& table) const {
    if (table.dim() != 2 || table.size(0) == 0 || table.size(0) == table_.size(0) ||
        table.size(1) != table_.size(1))
      return table;
    const int64_t side = std::lround(std::sqrt(table.size(0)));
    if (side * side != table.size(0)) return table;
    const at::Tensor grid = table.to(at::kFloat).t().unflatten(1, {side, side});
    return offset_resampling(side, rows_.offsets())
        .matmul(grid)
        .matmul(offset_resampling(side, columns_.offsets()).t())
        .flatten(1)
        .t();
  }

 private:
  bool shifts() const { return rows_.shift + columns_.shift > 0; }

  at::Tensor bias() {
    indices_ = indices_.to(table_.device());
    const int64_t tokens = rows_.window * columns_.window;
    at::Tensor relative = table_.t().index_select(1, indices_).view({1, -1, tokens, tokens});
    if (!shifts()) return relative;
    mask_ = mask_.to(table_.device());
    return relative + mask_;
  }

  // Partitions a map into [N, windows, tokens, C].
  at::Tensor to_windows(const at::Tensor& map) const {
    return map.unflatten(2, {columns_.windows, columns_.window})
        .unflatten(1, {rows_.windows, rows_.window})
        .transpose(2, 3)
        .flatten(3, 4)
        .flatten(1, 2);
  }

  at::Tensor from_windows(const at::Tensor& windows) const {
    return windows.unflatten(2, {rows_.window, columns_.window})
        .unflatten(1, {rows_.windows, columns_.windows})
        .transpose(2, 3)
        .flatten(3, 4)
        .flatten(1, 2);
  }

  Axis rows_;
  Axis columns_;
  at::Tensor table_;
  at::Tensor indices_;
  at::Tensor mask_;
};

// Stacks the channels of each 2x2 square, column by column.
at::Tensor merge_patches(const at::Tensor& input) {
  const int64_t height = input.size(1);
  const int64_t width = input.size(2);
  const at::Tensor x = height % 2 + width % 2 > 0
                           ? at::constant_pad_nd(input, {0, 0, 0, width % 2, 0, height % 2})
                           : input;
  return x.unflatten(2, {(width + 1) / 2, 2})
      .unflatten(1, {(height + 1) / 2, 2})
      .permute({0, 1, 3, 4, 2, 5})
      .flatten(3);
}

class Swin : public Classifier {
 public:
  Swin(const SwinShape& net, const ModelOptions& options)
      : Classifier({.heads = {"head.fc"},
                    .undecayed = {std::string("*.") + kBiasTable},
                    .with_last_block = {"norm"},
                    .obsolete = {"*.relative_position_index", "*.attn_mask"}}) {
    int64_t rows = options.input.height / kPatch;
    int64_t columns = options.input.width / kPatch;
    if (rows * columns == 0) throw InputError("it needs an input of at least {} pixels", kPatch);
    int64_t width = net.width;
    auto& embed = append_as<Sequential>("patch_embed");
    embed.append_as<Conv2d>(
        "proj", options.channels, width,
        ConvOptions{.kernel = kPatch, .stride = kPatch, .bias = true, .padding = Padding::kNone});
    embed.append_as<Lambda>("channels_last", channels_last);
    embed.append_as<LayerNorm>("norm", width, kSwinEps);

    DropPathRates rates(options.drop_path, std::reduce(net.depths.begin(), net.depths.end()));
    auto& stages = append_as<Sequential>("layers");
    for (size_t index = 0; index < net.depths.size(); ++index) {
      auto& stage = stages.append<Sequential>();
      if (index > 0) {
        auto& downsample = stage.append_as<Sequential>("downsample");
        downsample.append_as<Lambda>("merge", merge_patches);
        downsample.append_as<LayerNorm>("norm", 4 * width, kSwinEps);
        downsample.append_as<Linear>("reduction", 4 * width, 2 * width, /*with_bias=*/false);
        width *= 2;
        rows = (rows + 1) / 2;
        columns = (columns + 1) / 2;
      }
      auto& blocks = stage.append_as<Stage>("blocks");
      for (int i = 0; i < net.depths[index]; ++i) {
        const bool shifted = i % 2 == 1;
        const auto attention = std::make_shared<WindowAttention>(
            width, Axis(rows, net.window, shifted), Axis(columns, net.window, shifted));
        attentions_[fmt::format("layers.{}.blocks.{}.attn.{}", index, i, kBiasTable)] = attention;
        blocks.append<TransformerBlock>(BlockOptions{width, 4 * width, kSwinEps}, attention,
                                        rates.next());
      }
    }
    append_as<LayerNorm>("norm", width, kSwinEps);
    begin_head();
    auto& head = append_as<Sequential>("head");
    head.append_as<Lambda>("channels_first", channels_first);
    append_head(head, "fc", append_pool(head, width, options.pool), options);
  }

  void reset_parameters() override {
    for_each<Linear>([](const Linear& layer) { layer.reset_normal(0.02); });
  }

  at::Tensor resize_positions(const std::string& name, const at::Tensor& tensor,
                              std::optional<Size> /*trained_size*/) const override {
    const auto attention = attentions_.find(name);
    return attention == attentions_.end() ? tensor : attention->second->resize_table(tensor);
  }

 private:
  /// The attention layers, by the name of their relative position bias table.
  std::map<std::string, std::shared_ptr<WindowAttention>> attentions_;
};

}  // namespace

void add_swins(Registry& registry) {
  const auto add = registrar<Swin, SwinShape>(registry);
  const char* tag = "ms_in22k_ft_in1k";
  add("swin_tiny_patch4_window7_224", {{2, 2, 6, 2}, 96, 7}, {"ms_in1k", 224, 0.9});
  add("swin_small_patch4_window7_224", {{2, 2, 18, 2}, 96, 7}, {tag, 224, 0.9});
  add("swin_base_patch4_window7_224", {{2, 2, 18, 2}, 128, 7}, {tag, 224, 0.9});
  add("swin_large_patch4_window7_224", {{2, 2, 18, 2}, 192, 7}, {tag, 224, 0.9});
  add("swin_base_patch4_window12_384", {{2, 2, 18, 2}, 128, 12}, {tag, 384, 1});
  add("swin_large_patch4_window12_384", {{2, 2, 18, 2}, 192, 12}, {tag, 384, 1});
}

}  // namespace trainer
