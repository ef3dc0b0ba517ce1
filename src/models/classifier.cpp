#include "trainer/models/classifier.h"

#include <ATen/CPUGeneratorImpl.h>

#include "core/error.h"
#include "core/random.h"
#include "core/text.h"
#include "device/device.h"
#include "models/layers/fusion.h"

namespace trainer {
namespace {

void collect(const torch::nn::Module& module, const std::string& prefix, StateDict& state) {
  for (const auto& item : module.named_parameters(/*recurse=*/false))
    state.emplace_back(prefix + item.key(), item.value());
  for (const auto& item : module.named_buffers(/*recurse=*/false))
    state.emplace_back(prefix + item.key(), item.value());
  for (const auto& child : module.named_children())
    collect(*child.value(), prefix + child.key() + '.', state);
}

void unfold(Layers layers, std::vector<std::shared_ptr<Layer>>& row) {
  for (const std::shared_ptr<Layer>& layer : layers) {
    const auto* stage = dynamic_cast<const Stage*>(layer.get());
    const auto* parts =
        stage != nullptr && layer->fuses() ? &stage->blocks() : Fusable::of(*layer).parts;
    if (parts != nullptr) {
      unfold(*parts, row);
    } else {
      row.push_back(layer);
    }
  }
}

}  // namespace

std::vector<std::string> Classifier::heads() const {
  return conventions_.heads.empty() ? std::vector{named_children().back().key()}
                                    : conventions_.heads;
}

at::Tensor Classifier::forward_features(const at::Tensor& images) {
  require_features();
  return run_backbone(images, nullptr);
}

at::Tensor Classifier::forward_intermediates(const at::Tensor& images,
                                             std::vector<BlockOutput>& blocks) {
  require_features();
  return run_backbone(images, &blocks);
}

StageOutputs Classifier::forward_stages(const at::Tensor& images) {
  std::vector<BlockOutput> blocks;
  at::Tensor features = forward_intermediates(images, blocks);
  return {std::move(features), stage_ends(blocks)};
}

std::vector<at::Tensor> Classifier::stage_ends(const std::vector<BlockOutput>& blocks) const {
  std::vector<at::Tensor> ends;
  size_t passed = 0;
  for_each<Stage>([&](const Stage& stage) {
    passed += stage.blocks().size();
    if (passed > 0 && passed <= blocks.size()) ends.push_back(blocks[passed - 1].output);
  });
  return ends;
}

at::Tensor Classifier::forward_head(const at::Tensor& features, bool pre_logits) {
  const HeadOutputs outputs = run_head(features);
  return pre_logits ? outputs.pre_logits : outputs.logits;
}

at::Tensor Classifier::run_backbone(const at::Tensor& images, std::vector<BlockOutput>* blocks) {
  if (layers().empty()) throw InputError("features and heat maps need a built-in model");
  return finish_features(
      LayerRow(Layers(layers()).first(layers().size() - head_layers().size()), {}, blocks)
          .run(images));
}

std::vector<std::shared_ptr<Layer>> Classifier::backbone_layers() const {
  std::vector<std::shared_ptr<Layer>> row;
  unfold(Layers(layers()).first(layers().size() - head_layers().size()), row);
  return row;
}

HeadOutputs Classifier::run_head(const at::Tensor& features) {
  LayerRow row(head_layers());
  const Layer* last_linear = nullptr;
  for (const Layer* layer : row.layers()) {
    if (dynamic_cast<const Linear*>(layer) != nullptr) last_linear = layer;
  }
  if (last_linear == nullptr) return {{}, row.run(features)};
  const at::Tensor pre_logits = row.run(features, /*stop=*/last_linear);
  return {pre_logits, row.run(pre_logits)};
}

Layers Classifier::head_layers() const {
  if (head_start_) return Layers(layers()).subspan(*head_start_);
  size_t start = layers().size();
  while (start > 0) {
    if (!layers()[--start]->parameters().empty()) break;
  }
  return Layers(layers()).subspan(start);
}

void Classifier::check_features(at::IntArrayRef sample) {
  if (head_start_) return;
  const at::NoGradGuard no_grad;
  const bool was_training = is_training();
  eval();
  const at::Tensor image = at::randn(sample, at::detail::createCPUGenerator(0)).unsqueeze(0);
  const at::Tensor whole = forward(image);
  try {
    has_features_ = forward_head(run_backbone(image, nullptr)).allclose(whole, 1e-4, 1e-6);
  } catch (const std::exception&) {
    has_features_ = false;  // its layers do not fit together without its own forward()
  }
  train(was_training);
}

void Classifier::require_features() const {
  if (has_features_) return;
  throw InputError(
      "this model has a forward() of its own, so features and heat maps need its own "
      "run_backbone() and run_head()");
}

void Classifier::initialize(int64_t seed) {
  const at::NoGradGuard no_grad;
  seed_device(at::kCPU, Rng(seed, Purpose::kWeights).bits());
  for_each<Layer>([](Layer& layer) { layer.reset_parameters(); });
  reset_parameters();  // last, so that a family can overrule its layers
}

void Classifier::place(at::Device device, at::MemoryFormat format) {
  for (const auto& [name, tensor] : state_dict()) {
    const at::Tensor moved = tensor.detach().to(device);
    tensor.set_data(tensor.dim() == 4 ? moved.to(moved.options(), false, false, format) : moved);
  }
}

at::Tensor Classifier::resize_positions(const std::string& /*name*/, const at::Tensor& tensor,
                                        std::optional<Size> /*trained_size*/) const {
  return tensor;
}

void Classifier::override_batch_norms(const BatchNormOverrides& overrides) const {
  for_each<BatchNorm>([&](BatchNorm& norm) { norm.apply_overrides(overrides); });
}

void Classifier::freeze(const std::vector<std::string>& patterns) const {
  const auto all = named_parameters();
  for (const std::string& written : patterns) {
    const bool thaws = written.starts_with('!');
    const std::string pattern = written.substr(thaws ? 1 : 0);
    bool used = false;
    for (const auto& parameter : all) {
      if (!matches(parameter.key(), pattern)) continue;
      parameter.value().requires_grad_(thaws);
      used = true;
    }
    if (!used)
      throw InputError("'{}' matches no parameter; `trainer models --layers` shows the names",
                       pattern);
  }
  if (trainable().empty())
    throw InputError("no parameter is left to train; end the list with '!{}'", heads()[0]);
}

void Classifier::freeze_before_last_blocks(int count) const {
  const std::map<std::string, int> distances = distances_from_head();
  bool has_blocks = false;
  for_each<Stage>([&](const Stage&) { has_blocks = true; });
  if (!has_blocks) throw InputError("this model has no Stage of blocks; use finetune.freeze");
  for (const auto& parameter : named_parameters()) {
    if (distances.at(parameter.key()) > count) parameter.value().requires_grad_(false);
  }
}

StateDict Classifier::state_dict() const {
  StateDict state;
  collect(*this, "", state);
  return state;
}

StateDict Classifier::trainable() const {
  StateDict state = state_dict();
  std::erase_if(state, [](const auto& entry) { return !entry.second.requires_grad(); });
  return state;
}

std::set<std::string> Classifier::frozen() const {
  std::set<std::string> names;
  for (const auto& parameter : named_parameters()) {
    if (!parameter.value().requires_grad()) names.insert(parameter.key());
  }
  for (const auto& buffer : named_buffers()) {
    const std::string& name = buffer.key();
    if (names.contains(name.substr(0, name.rfind('.') + 1) + "weight")) names.insert(name);
  }
  return names;
}

// As in timm: the stem comes first, then each block, then the head. A layer between two blocks
// belongs to the later one.
std::map<std::string, int> Classifier::distances_from_head() const {
  std::map<const void*, int> blocks;
  int count = 0;
  for_each<Stage>([&](const Stage& stage) {
    for (const auto& block : stage.children()) {
      ++count;
      for (const at::Tensor& parameter : block->parameters())
        blocks[parameter.unsafeGetTensorImpl()] = count;
    }
  });
  std::map<std::string, int> distances;
  int passed = 0;
  for (const auto& parameter : named_parameters()) {
    const auto block = blocks.find(parameter.value().unsafeGetTensorImpl());
    if (block != blocks.end()) passed = block->second;
    const bool stays = block != blocks.end() || passed == 0 ||
                       matches_any(parameter.key(), conventions_.with_last_block);
    distances[parameter.key()] = count + (stays ? 1 : 0) - passed;
  }
  return distances;
}

int64_t Classifier::count_parameters() const {
  int64_t count = 0;
  for (const at::Tensor& parameter : parameters()) count += parameter.numel();
  return count;
}

}  // namespace trainer
