#include "core/error.h"
#include "models/arguments.h"
#include "models/families.h"
#include "models/vit_parts.h"
#include "trainer/models/layers/cost.h"
#include "trainer/models/layers/drop.h"
#include "trainer/models/layers/norm.h"
#include "trainer/models/layers/transformer.h"

// The video ViT of VideoMAE and VideoMAE V2.

namespace trainer {
namespace {

struct VideoMaeShape {
  vit::Encoder encoder;
  /// The input that its table of positions is defined for.
  int frames = 16;
  int side = 224;
};

// A convolution whose stride is its kernel, which is one matrix product over [N, C, T, H, W].
class TubeletProjection : public Projection {
 public:
  TubeletProjection(int64_t channels, int64_t width, int64_t tubelet, int64_t patch)
      : Projection({width, channels, tubelet, patch, patch}, /*with_bias=*/true) {}

  at::Tensor forward(const at::Tensor& input) override {
    at::Tensor tubelets = input;
    for (const int dim : {2, 3, 4})
      tubelets = tubelets.unfold(dim, weight().size(dim), weight().size(dim));
    const at::Tensor rows = tubelets.movedim(1, 4).flatten(4).flatten(1, 3);
    return CostLedger::report(*this, rows.size(1) * weight().numel(),
                              at::linear(rows, weight().flatten(1), bias()));
  }
};

// [1, tokens, width]: sinusoids over the tokens of the grid `from`, stretched to the grid `to`.
at::Tensor position_table(int64_t width, std::array<int64_t, 3> from, std::array<int64_t, 3> to) {
  const at::Tensor tokens = at::arange(from[0] * from[1] * from[2], at::kDouble).unsqueeze(1);
  const at::Tensor angles = tokens / at::pow(10000, at::arange(0, width, 2, at::kDouble) / width);
  at::Tensor table = at::stack({angles.sin(), angles.cos()}, 2)
                         .to(at::kFloat)
                         .view({from[0], from[1], from[2], width});
  table =
      at::upsample_bicubic2d(table.permute({0, 3, 1, 2}), {to[1], to[2]}, /*align_corners=*/false);
  table =
      at::upsample_linear1d(table.flatten(2).permute({2, 1, 0}), {to[0]}, /*align_corners=*/false);
  return table.permute({2, 0, 1}).reshape({1, -1, width});
}

class VideoMae : public Classifier {
 public:
  VideoMae(VideoMaeShape shape, const ModelOptions& options)
      : Classifier({.obsolete = {"decoder*", "encoder_to_decoder*", "mask_token", "pos_embed",
                                 "norm", "fc_norm"},
                    .optional = {"norm", "fc_norm"}}) {
    const Arguments given(options.arguments);
    const vit::Encoder net = shape.encoder.with(given);
    double last_eps = net.eps;
    given.take("head_norm_eps", last_eps, 0, 1);
    given.take("table_frames", shape.frames, 1, 1024);
    given.take("table_size", shape.side, static_cast<double>(net.patch), 1024);
    const VideoModelOptions& video = options.video;
    const std::array<int64_t, 3> grid{video.frames / video.tubelet,
                                      options.input.height / net.patch,
                                      options.input.width / net.patch};
    if (video.frames % video.tubelet != 0 || grid[1] * grid[2] == 0) {
      throw InputError("it needs a multiple of {} frames, of at least {} pixels", video.tubelet,
                       net.patch);
    }
    positions_ = position_table(
        net.width,
        {std::max(shape.frames / video.tubelet, 1), shape.side / net.patch, shape.side / net.patch},
        grid);

    append_as<Sequential>("patch_embed")
        .append_as<TubeletProjection>("proj", options.channels, net.width, video.tubelet,
                                      net.patch);
    append_as<Lambda>("positions", [this](const at::Tensor& x) { return x + positions_; });
    DropPathRates rates(options.drop_path, net.depth);
    auto& blocks = append_as<Stage>("blocks");
    const AttentionOptions attention{.bias_on_keys = false, .dropout = video.attention_drop};
    for (int i = 0; i < net.depth; ++i) {
      blocks.append<TransformerBlock>(
          net.block(), make_layer<Attention>(net.width, net.heads, attention), rates.next());
    }
    begin_head();
    const bool takes_first = options.pool == GlobalPool::kToken;
    append_as<Lambda>("pool", [takes_first](const at::Tensor& x) {
      return takes_first ? x.select(1, 0) : x.mean(1);
    });
    append_as<LayerNorm>(takes_first ? "norm" : "fc_norm", net.width, last_eps);
    append_as<Dropout>("head_dropout", options.drop);
    append_as<Linear>("head", net.width, options.num_classes);
  }

  void reset_parameters() override {
    for_each<Linear>([](const Linear& layer) { layer.reset_normal(0.02); });
  }

  void place(at::Device device, at::MemoryFormat format) override {
    positions_ = positions_.to(device);
    Classifier::place(device, format);
  }

 private:
  at::Tensor positions_;
};

}  // namespace

void add_videomaes(Registry& registry) {
  const auto add = registrar<VideoMae, VideoMaeShape>(
      registry,
      {.pools = {GlobalPool::kAvg, GlobalPool::kToken},
       .arguments = vit::argument_names({"head_norm_eps", "table_frames", "table_size"})});
  const auto add_sized = [&](const char* name, const VideoMaeShape& net) {
    add(name, net,
        {.size = net.side,
         .crop_pct = 1,
         .interpolation = Interpolation::kBilinear,
         .frames = net.frames});
  };
  add_sized("videomae_small_patch16_224", {{384, 12, 6}});
  add_sized("videomae_base_patch16_224", {{768, 12, 12}});
  add_sized("videomae_large_patch16_224", {{1024, 24, 16}});
  add_sized("videomae_huge_patch16_224", {{1280, 32, 16}});
  add_sized("videomae_giant_patch14_224", {{1408, 40, 16, 14, 4.3637}});
  add_sized("videomae_micro_patch8_32", {{64, 2, 4, 8, 2}, 8, 32});  // for demos and tests
}

}  // namespace trainer
