#pragma once

#include "trainer/models/layers/conv.h"
#include "trainer/models/registry.h"

namespace trainer {

using Registry = std::vector<ModelEntry>;

void add_convnexts(Registry& registry);
void add_cotnets(Registry& registry);
void add_densenets(Registry& registry);
void add_efficientnets(Registry& registry);
void add_nes_nets(Registry& registry);
void add_regnets(Registry& registry);
void add_resnets(Registry& registry);
void add_swins(Registry& registry);
void add_videomaes(Registry& registry);
void add_vits(Registry& registry);
void add_zennets(Registry& registry);

/// Returns a function of (name, architecture, defaults) that registers a Model.
template <class Model, class Architecture>
auto registrar(Registry& registry, const Abilities& abilities = {}) {
  return [&registry, abilities](const std::string& name, const Architecture& net,
                                const ModelDefaults& defaults = {}) {
    registry.push_back({name, defaults, abilities, [net](const ModelOptions& options) {
                          return std::make_shared<Model>(net, options);
                        }});
  };
}

/// Appends a convolution and its BatchNorm, named as in timm's ConvNormAct. Returns the norm.
BatchNorm& append_conv_norm(Sequential& model, const std::string& name, int64_t inputs,
                            int64_t outputs, const ConvOptions& options, Activation activation);
/// Appends the global pool, and returns the width of what it yields.
int64_t append_pool(Sequential& model, int64_t channels, GlobalPool pool);
/// Appends the usual end of a model, from a pooled [N, C, 1, 1] to the logits.
void append_head(Sequential& model, const std::string& name, int64_t channels,
                 const ModelOptions& options);

}  // namespace trainer
