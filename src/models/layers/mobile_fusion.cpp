#include "models/layers/mobile_fusion.h"

#include "ops/cpu/mobile_block.h"
#include "ops/cpu_tensors.h"
#include "ops/simd/depthwise_sheet.h"

namespace trainer {
namespace {

// A convolution with what follows it in the same kernel.
struct ConvStep {
  const Conv2d* conv = nullptr;
  Fusable norm{};
  Activation activation = Activation::kNone;

  int64_t inputs() const { return conv->weight().size(1) * conv->groups(); }
  int64_t outputs() const { return conv->weight().size(0); }
  bool is_pointwise() const {
    return conv != nullptr && conv->options().kernel == 1 && conv->options().stride == 1 &&
           conv->groups() == 1;
  }
  bool is_depthwise() const {
    return conv != nullptr && conv->groups() == inputs() && inputs() == outputs() &&
           conv->options().padding != Padding::kNone &&
           simd::has_sheet_kernel(conv->options().kernel, conv->options().stride, activation);
  }
};

// Reads steps off the front of some layers.
class StepReader {
 public:
  explicit StepReader(std::span<Layer* const> layers) : rest_(layers) {}

  Fusable peek() const { return rest_.empty() ? Fusable{} : Fusable::of(*rest_[0]); }
  void skip() { rest_ = rest_.subspan(1); }
  size_t left() const { return rest_.size(); }

  ConvStep after(const Conv2d* conv) {
    ConvStep step{conv};
    if (Fusable next = peek(); next.folds_into == 4) {
      step.activation = next.activation.value_or(Activation::kNone);
      step.norm = std::move(next);
      skip();
    }
    if (const Fusable next = peek(); step.activation == Activation::kNone && next.is_activation()) {
      step.activation = next.activation.value_or(Activation::kNone);
      skip();
    }
    return step;
  }

  ConvStep next() {
    const Conv2d* conv = peek().convolution;
    if (conv == nullptr) return {};
    skip();
    return after(conv);
  }

 private:
  std::span<Layer* const> rest_;
};

struct MobileSteps {
  /// It has no convolution if the block does not expand.
  ConvStep expansion{};
  ConvStep depthwise{};
  std::vector<ConvStep> gate{};
  ConvStep projection{};
};

std::optional<MobileSteps> read_block(const Conv2d& first, StepReader& reader, int64_t channels) {
  const auto takes = [&](const ConvStep& step) {
    return std::exchange(channels, step.outputs()) == step.inputs() &&
           in_host_floats(step.conv->weight());
  };
  MobileSteps steps{.depthwise = reader.after(&first)};
  if (steps.depthwise.is_pointwise()) {
    steps.expansion = std::exchange(steps.depthwise, reader.next());
    if (steps.expansion.activation > simd::kLastMobileActivation || channels == 1 ||
        !takes(steps.expansion))
      return std::nullopt;
  }
  if (!steps.depthwise.is_depthwise() || !takes(steps.depthwise)) return std::nullopt;
  if (const auto* layers = reader.peek().gate) {
    reader.skip();
    const LayerRow row(*layers);
    for (StepReader inner(row.layers()); inner.left() > 0;) {
      const ConvStep& step = steps.gate.emplace_back(inner.next());
      if (!step.is_pointwise() || !takes(step)) return std::nullopt;
    }
    if (steps.gate.empty() || channels != steps.depthwise.outputs()) return std::nullopt;
  }
  steps.projection = reader.next();
  if (!steps.projection.is_pointwise() || !takes(steps.projection)) return std::nullopt;
  return steps;
}

std::shared_ptr<const cpu::MobileBlock> pack_block(const MobileSteps& steps, simd::Type type) {
  std::vector<at::Tensor> alive;
  const auto folded = [&](const ConvStep& step) {
    auto [weight, bias] = std::pair(step.conv->weight(), step.conv->bias());
    if (step.norm.fold) std::tie(weight, bias) = step.norm.fold(weight, bias);
    weight = weight.flatten(1).contiguous();
    if (bias.defined()) bias = bias.contiguous();
    alive.insert(alive.end(), {weight, bias});
    return cpu::MobileLayer{weight.size(1), weight.size(0), weight.data_ptr<float>(),
                            data_or_null(bias), step.activation};
  };
  cpu::MobileLayers layers{{}, folded(steps.depthwise), {}, folded(steps.projection)};
  if (steps.expansion.conv != nullptr) layers.expansion = folded(steps.expansion);
  std::ranges::transform(steps.gate, std::back_inserter(layers.gate), folded);
  return std::make_shared<cpu::MobileBlock>(layers, type);
}

}  // namespace

at::Tensor run_mobile_block(const Conv2d& first, const at::Tensor& input, LayerRow& row,
                            PackedWeights& packed) {
  const at::ScalarType type = product_type(input);
  // AMX wants more rows in a product than a sheet has.
  if (simd::target().has_amx || type == at::kHalf || input.dim() != 4 ||
      !input.is_contiguous(kPixelMajor))
    return {};
  StepReader reader(row.rest());
  std::optional<MobileSteps> steps = read_block(first, reader, input.size(1));
  if (!steps) return {};
  const Conv2d& depthwise = *steps->depthwise.conv;
  const cpu::MobileShape shape{input.size(0),
                               input.size(2),
                               input.size(3),
                               depthwise.options().kernel,
                               depthwise.options().stride,
                               depthwise.padding_for(input.size(2)) / 2,
                               depthwise.padding_for(input.size(3)) / 2};
  at::Tensor output =
      at::empty({shape.batch, steps->projection.outputs(), shape.out_height(), shape.out_width()},
                input.options().dtype(type), kPixelMajor);
  const Layer* last = nullptr;
  while (row.rest().size() > reader.left()) last = row.take_next();

  ConvEpilogue ending;
  const at::Tensor& addend = row.ending().addend;
  if (row.at_end() && steps->projection.activation == Activation::kNone && addend.defined() &&
      addend.dtype() == type && addend.sizes() == output.sizes() &&
      addend.is_contiguous(kPixelMajor)) {
    ending = std::exchange(row.ending(), {});
    steps->projection.activation = ending.activation;
  }
  auto& block = packed.in_block[{last, steps->projection.activation, type, simd::target().lanes}];
  if (!block) block = pack_block(*steps, type_of(output));
  block->run(shape, values_of(input.to(type)), values_of(ending.addend), values_of(output));
  return output;
}

}  // namespace trainer
