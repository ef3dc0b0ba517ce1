// The networks of Lin et al., "Zen-NAS: A Zero-Shot NAS for High-Performance Deep Image
// Recognition".

#include "core/error.h"
#include "models/families.h"
#include "models/zen_structure.h"
#include "trainer/models/layers/drop.h"
#include "trainer/models/layers/squeeze_excite.h"

namespace trainer {
namespace {

using Kind = ZenItem::Kind;

// The original wraps each layer in a module of its own.
template <class T, class... Args>
T& append_wrapped(Sequential& list, Args&&... args) {
  return list.append<Sequential>().append_as<T>("netblock", std::forward<Args>(args)...);
}

struct Conv {
  int64_t outputs;
  ConvOptions options{};
};

class Unit : public Residual {
 public:
  explicit Unit(double drop_path) : Residual(drop_path) {}

  void project(int64_t inputs, int64_t outputs, int64_t stride) {
    shortcut_ = add<Sequential>("proj");
    shortcut_->append<Conv2d>(inputs, outputs, ConvOptions{.stride = stride, .bias = true});
    shortcut_->append<BatchNorm>(outputs);
  }

  at::Tensor forward(const at::Tensor& input) override {
    const at::Tensor x = branch(input);
    return x.add_(shortcut_ ? shortcut_->forward(input) : input).relu_();
  }

 private:
  std::shared_ptr<Sequential> shortcut_;
};

int64_t round_even(double value) { return static_cast<int64_t>(std::nearbyint(value)); }

// The convolutions of each unit of one repeat.
std::vector<std::vector<Conv>> units_of(const ZenItem& item, int64_t stride) {
  const int64_t k = item.kernel;
  const int64_t narrow = item.bottleneck;
  const auto bottleneck = [&](int64_t step) {
    return std::vector<Conv>{{narrow}, {narrow, {k, step}}, {item.outputs}};
  };
  const auto inverted = [&](int64_t outputs, int64_t step) {
    const int64_t wide =
        std::max<int64_t>(8, 8 * round_even(static_cast<double>(outputs * item.expansion) / 8));
    return std::vector<Conv>{{wide}, {wide, {k, step, wide}}, {outputs}};
  };
  if (item.kind == Kind::kBottleneck) return {bottleneck(stride), bottleneck(1)};
  if (item.kind == Kind::kInverted) return {inverted(narrow, stride), inverted(item.outputs, 1)};
  return {std::vector<Conv>{{narrow, {k, stride}}, {item.outputs, {k}}}};
}

class ZenNet : public Classifier {
 public:
  ZenNet(const ZenOptions& published, const ModelOptions& options)
      : Classifier({.heads = {"fc_linear.netblock"}}),
        zen_(options.zen),
        channels_(options.channels) {
    zen_.squeeze_excite |= published.squeeze_excite;
    const std::vector<ZenItem> items =
        parse_zen_structure(zen_.structure.empty() ? published.structure : zen_.structure);
    int64_t repeats = 0;
    for (const ZenItem& item : items) repeats += item.kind == Kind::kConv ? 0 : item.repeats;
    DropPathRates rates(options.drop_path, repeats);
    auto& list = append_as<Sequential>("module_list");
    for (const ZenItem& item : items) append_item(list.append<Sequential>(), item, rates);
    begin_head();
    const int64_t width = append_pool(*this, channels_, options.pool);
    append_head(append_as<Sequential>("fc_linear"), "netblock", width, options);
    override_batch_norms({.eps = 1e-3});
  }

 private:
  void append_item(Sequential& holder, const ZenItem& item, DropPathRates& rates) {
    const bool has_units = item.kind != Kind::kConv && zen_.shortcuts;
    Sequential& list = has_units ? holder.append_as<Stage>("module_list")
                                 : holder.append_as<Sequential>("module_list");
    for (int64_t repeat = 0; repeat < item.repeats; ++repeat) {
      int64_t stride = repeat == 0 ? item.stride : 1;
      if (item.kind == Kind::kConv) {
        append_conv(list, {item.outputs, {item.kernel, stride}}, /*ends_branch=*/false);
        continue;
      }
      const double drop_path = rates.next();
      bool first = repeat == 0;
      for (const std::vector<Conv>& convs : units_of(item, stride)) {
        if (!has_units) {
          append_branch(list, convs);
          continue;
        }
        const int64_t inputs = channels_;
        Unit& unit = list.append<Unit>(drop_path);
        list.skip_position();
        append_branch(unit.append_as<Sequential>("module_list"), convs);
        if (std::exchange(first, false) || inputs != channels_)
          unit.project(inputs, channels_, stride);
        stride = 1;
      }
    }
  }

  void append_branch(Sequential& list, const std::vector<Conv>& convs) {
    for (const Conv& conv : convs) {
      const bool last = &conv == &convs.back();
      if (last && zen_.squeeze_excite) append_gate(list);
      append_conv(list, conv, last && zen_.shortcuts);
    }
  }

  void append_conv(Sequential& list, const Conv& conv, bool ends_branch) {
    append_wrapped<Conv2d>(list, std::exchange(channels_, conv.outputs), conv.outputs,
                           conv.options);
    if (!zen_.batch_norm) {
      if (!ends_branch) list.append<Activate>(Activation::kRelu);
    } else if (ends_branch) {
      append_wrapped<BatchNorm>(list, channels_).mark_branch_end();
    } else {
      append_wrapped<BatchNorm>(list, channels_, Activation::kRelu);
      list.skip_position();
    }
  }

  void append_gate(Sequential& list) const {
    const int64_t hidden = std::max<int64_t>(1, round_even(static_cast<double>(channels_) / 4));
    auto& gate = append_wrapped<ChannelGate>(list);
    gate.skip_position();
    gate.append<Conv2d>(channels_, hidden);
    gate.append<BatchNorm>(hidden, Activation::kRelu);
    gate.skip_position();
    gate.append<Conv2d>(hidden, channels_);
    gate.append<BatchNorm>(channels_, Activation::kSigmoid);
  }

  ZenOptions zen_;
  /// The output channels of the last layer appended so far.
  int64_t channels_;
};

struct Row {
  const char* kind;
  int outputs;
  int stride;
  int bottleneck;
  int repeats;
};

// Every published network is a 3x3 stem, some residual items and a final 1x1 convolution.
ZenOptions published(int stem, int stem_stride, std::initializer_list<Row> rows, int features,
                     bool squeeze_excite = false) {
  std::string text = fmt::format("SuperConvK3BNRELU(3,{},{},1)", stem, stem_stride);
  int channels = stem;
  for (const Row& row : rows) {
    text +=
        fmt::format("SuperRes{}({},{},{},{},{})", row.kind, std::exchange(channels, row.outputs),
                    row.outputs, row.stride, row.bottleneck, row.repeats);
  }
  return {text + fmt::format("SuperConvK1BNRELU({},{},1,1)", channels, features), squeeze_excite};
}

}  // namespace

void add_zennets(Registry& registry) {
  const auto add = registrar<ZenNet, ZenOptions>(registry, {.zen_options = true});
  const char* b3 = "K1K3K1";
  const char* b5 = "K1K5K1";
  const char* b7 = "K1K7K1";
  const char* e1 = "IDWE1K7";
  const char* e2 = "IDWE2K7";
  const char* e4 = "IDWE4K7";
  const auto imagenet = [&](const char* name, int stem, std::initializer_list<Row> rows,
                            int features) {
    add(fmt::format("zennet_imagenet1k_{}_res224", name),
        published(stem, 2, rows, features, std::string_view(name).ends_with("_SE")));
  };
  const auto cifar = [&](const char* size, int stem, std::initializer_list<Row> rows) {
    for (const int classes : {10, 100}) {
      add(fmt::format("zennet_cifar{}_model_size{}_res32", classes, size),
          published(stem, 1, rows, 512),
          {.size = 32,
           .crop_pct = 1,
           .mean = {0.4914, 0.4822, 0.4465},
           .std = {0.2023, 0.1994, 0.2010}});
    }
  };
  // clang-format off
  imagenet("flops400M_SE", 16, {{e1, 40, 2, 40, 1}, {e1, 64, 2, 64, 1}, {e4, 96, 2, 96, 5}, {e2, 224, 2, 224, 5}}, 2048);
  imagenet("flops600M_SE", 24, {{e1, 48, 2, 48, 1}, {e2, 72, 2, 72, 1}, {"IDWE6K7", 96, 2, 88, 5}, {e4, 192, 2, 168, 5}}, 2048);
  imagenet("flops900M_SE", 16, {{e1, 48, 2, 72, 1}, {e2, 72, 2, 64, 3}, {e2, 152, 2, 144, 3}, {e2, 360, 2, 352, 4}, {e4, 288, 1, 264, 3}}, 2048);
  imagenet("latency01ms", 24, {{"K3K3", 32, 2, 64, 1}, {"K5K5", 64, 2, 32, 1}, {"K5K5", 168, 2, 96, 1}, {b5, 320, 1, 120, 1}, {b5, 640, 2, 304, 3}, {b5, 512, 1, 384, 1}}, 2384);
  imagenet("latency02ms", 24, {{b5, 32, 2, 32, 1}, {b7, 104, 2, 64, 1}, {b5, 512, 2, 160, 1}, {b5, 344, 1, 192, 1}, {b5, 688, 2, 320, 4}, {b5, 680, 1, 304, 3}}, 2552);
  imagenet("latency03ms", 24, {{b5, 64, 2, 32, 1}, {b3, 128, 2, 128, 1}, {b7, 432, 2, 128, 1}, {b5, 272, 1, 160, 1}, {b5, 848, 2, 384, 4}, {b5, 848, 1, 320, 3}, {b5, 456, 1, 320, 3}}, 6704);
  imagenet("latency05ms", 8, {{b7, 64, 2, 32, 1}, {b3, 152, 2, 128, 1}, {b5, 640, 2, 192, 4}, {b5, 640, 1, 192, 2}, {b5, 1536, 2, 384, 4}, {b5, 816, 1, 384, 3}, {b5, 816, 1, 384, 3}}, 5304);
  imagenet("latency08ms", 16, {{b5, 64, 2, 64, 1}, {b3, 240, 2, 128, 2}, {b7, 640, 2, 160, 3}, {b7, 768, 1, 192, 4}, {b5, 1536, 2, 384, 5}, {b5, 1536, 1, 384, 3}, {b5, 2304, 1, 384, 5}}, 4912);
  imagenet("latency12ms", 32, {{b5, 80, 2, 32, 1}, {b7, 432, 2, 128, 5}, {b7, 640, 2, 192, 3}, {b7, 1008, 1, 160, 5}, {b7, 976, 1, 160, 4}, {b5, 2304, 2, 384, 5}, {b5, 2496, 1, 384, 5}}, 3072);
  cifar("05M", 64, {{b5, 168, 1, 16, 3}, {b3, 80, 2, 32, 4}, {b5, 112, 2, 16, 3}, {b5, 144, 1, 24, 3}, {b3, 32, 2, 40, 1}});
  cifar("1M", 88, {{b7, 120, 1, 16, 1}, {b7, 192, 2, 16, 3}, {b5, 224, 1, 24, 4}, {b5, 96, 2, 24, 2}, {b3, 168, 2, 40, 3}, {b3, 112, 1, 48, 3}});
  cifar("2M", 32, {{b5, 120, 1, 40, 1}, {b5, 176, 2, 32, 3}, {b7, 272, 1, 24, 3}, {b3, 176, 1, 56, 3}, {b3, 176, 1, 64, 4}, {b5, 216, 2, 40, 2}, {b3, 72, 2, 56, 2}});
  // clang-format on

  // The name for a structure of the user's. Without one, it is a stem and a single item.
  add("zennet", published(32, 2, {{b3, 64, 2, 32, 1}}, 128));
}

}  // namespace trainer
