#include "models/transformers_names.h"

#include <map>

#include "core/error.h"
#include "core/text.h"

namespace trainer {
namespace {

using Renaming = std::initializer_list<std::pair<std::string_view, std::string_view>>;

class Translation {
 public:
  explicit Translation(const StateDict& tensors) {
    for (const auto& [name, tensor] : tensors) {
      const bool wrapped =
          matches_any(name, {"vit", "deit", "dinov2", "dinov2_with_registers", "videomae",
                             "vision_model", "resnet", "convnext", "convnextv2"});
      tensors_['.' + name.substr(wrapped ? name.find('.') + 1 : 0)] = tensor;
    }
    drop({"text_*", "logit_*", "pooler", "*mask_token", "*position_ids", "decoder",
          "encoder_to_decoder"});
  }

  StateDict run() && {
    if (has("embedder")) {
      resnet();
    } else if (has("encoder.stages")) {
      convnext();
    } else {
      transformer();
    }
    StateDict result;
    for (const auto& [name, tensor] : tensors_) result.emplace_back(name.substr(1), tensor);
    return result;
  }

 private:
  bool has(const std::string& pattern) const {
    return std::ranges::any_of(
        tensors_, [&](const auto& entry) { return matches(entry.first.substr(1), pattern); });
  }

  void drop(const std::vector<std::string>& patterns) {
    std::erase_if(tensors_,
                  [&](const auto& entry) { return matches_any(entry.first.substr(1), patterns); });
  }

  void rename(Renaming parts) {
    for (const auto& [written, tensor] : std::exchange(tensors_, {})) {
      std::string name = written;
      for (const auto& [theirs, ours] : parts) {
        if (const size_t at = name.find(theirs); at != std::string::npos)
          name.replace(at, theirs.size(), ours);
      }
      tensors_[name] = tensor;
    }
  }

  void change(const std::string& pattern, const std::function<at::Tensor(const at::Tensor&)>& how) {
    for (auto& [name, tensor] : tensors_) {
      if (matches(name.substr(1), pattern)) tensor = how(tensor);
    }
  }

  at::Tensor take(const std::string& name) {
    const auto found = tensors_.extract(name);
    if (found.empty())
      throw InputError("it lacks the tensor that stands for {}", to_valid_utf8(name.substr(1)));
    return found.mapped();
  }

  void resnet() {
    rename({{".embedder.embedder.convolution", ".conv1"},
            {".embedder.embedder.normalization", ".bn1"},
            {".encoder.stages.0.layers", ".layer1"},
            {".encoder.stages.1.layers", ".layer2"},
            {".encoder.stages.2.layers", ".layer3"},
            {".encoder.stages.3.layers", ".layer4"},
            {".layer.0.convolution", ".conv1"},
            {".layer.0.normalization", ".bn1"},
            {".layer.1.convolution", ".conv2"},
            {".layer.1.normalization", ".bn2"},
            {".layer.2.convolution", ".conv3"},
            {".layer.2.normalization", ".bn3"},
            {".shortcut.convolution", ".downsample.0"},
            {".shortcut.normalization", ".downsample.1"},
            {".classifier.1", ".fc"}});
  }

  void convnext() {
    rename({{".embeddings.patch_embeddings", ".stem.0"},
            {".embeddings.layernorm", ".stem.1"},
            {".encoder.", "."},
            {".downsampling_layer", ".downsample"},
            {".layers.", ".blocks."},
            {".dwconv", ".conv_dw"},
            {".pwconv", ".mlp.fc"},
            {".grn", ".mlp.grn"},
            {".layer_scale_parameter", ".gamma"},
            {".layernorm", ".norm"},
            {".classifier", ".head.fc"}});
    for (const std::string part : {".norm.weight", ".norm.bias"})
      tensors_[".head" + part] = take(part);
    change("*.grn", [](const at::Tensor& values) { return values.flatten(); });
  }

  void transformer() {
    const bool is_clip = has("pre_layrnorm");
    // The classifiers of CLIP and SigLIP average the patches, and skip the towers' own ends.
    if (has("classifier")) drop({is_clip ? "post_layernorm" : "head"});
    rename({{".head.probe", ".attn_pool.latent"},
            {".head.attention.out_proj", ".attn_pool.proj"},
            {".head.layernorm", ".attn_pool.norm"},
            {".head.", ".attn_pool."},
            {".embeddings.patch_embeddings.projection", ".patch_embed.proj"},
            {".embeddings.patch_embedding.", ".patch_embed.proj."},
            {".embeddings.position_embeddings", ".pos_embed"},
            {".embeddings.position_embedding.weight", ".pos_embed"},
            {".embeddings.class_embedding", ".cls_token"},
            {".embeddings.cls_token", ".cls_token"},
            {".embeddings.distillation_token", ".dist_token"},
            {".embeddings.register_tokens", ".reg_token"},
            {".encoder.layers.", ".blocks."},
            {".encoder.layer.", ".blocks."},
            {".attention.attention.", ".attn."},
            {".self_attn.", ".attn."},
            {".attention.output.dense", ".attn.proj"},
            {".attn.out_proj", ".attn.proj"},
            {".query.", ".q_proj."},
            {".key.", ".k_proj."},
            {".value.", ".v_proj."},
            {".intermediate.dense", ".mlp.fc1"},
            {".output.dense", ".mlp.fc2"},
            {".weights_in", ".fc1"},
            {".weights_out", ".fc2"},
            {".layer_scale", ".ls"},
            {".lambda1", ".gamma"},
            {".layernorm_before", ".norm1"},
            {".layernorm_after", ".norm2"},
            {".layer_norm", ".norm"},
            {".pre_layrnorm", ".norm_pre"},
            {".post_layernorm", ".norm"},
            {".layernorm", ".norm"},
            {".visual_projection", ".head"},
            {".cls_classifier", ".head"},
            {".distillation_classifier", ".head_dist"},
            {".classifier", ".head"}});
    change("cls_token", [](const at::Tensor& token) { return token.reshape({1, 1, -1}); });
    change("pos_embed",
           [](const at::Tensor& table) { return table.dim() == 2 ? table.unsqueeze(0) : table; });
    if (!has("pos_embed")) {
      // VideoMAE. A bias on the keys adds the same to all of a query's logits, and so does nothing.
      drop({"*.k_proj.bias", "*.k_bias"});
      rename({{".q_proj.bias", ".q_bias"}, {".v_proj.bias", ".v_bias"}});
    }
    join_projections();
    if (has("attn_pool")) split_pool_projection();
    if (has("reg_token")) {
      const at::Tensor positions = take(".pos_embed").to(at::kFloat);
      tensors_[".cls_token"] = take(".cls_token") + positions.slice(1, 0, 1);
      tensors_[".pos_embed"] = positions.slice(1, 1);
    }
    complete_heads();
  }

  void join_projections() {
    for (const auto& [name, query] : std::map(tensors_)) {
      const size_t at = name.find(".q_proj.");
      if (at == std::string::npos) continue;
      const auto sibling = [&](const char* layer) {
        return std::string(name).replace(at + 1, 6, layer);
      };
      tensors_[sibling("qkv")] =
          at::cat({take(name), take(sibling("k_proj")), take(sibling("v_proj"))});
    }
  }

  void split_pool_projection() {
    for (const std::string part : {"weight", "bias"}) {
      const at::Tensor all = take(".attn_pool.attention.in_proj_" + part);
      tensors_[".attn_pool.q." + part] = all.slice(0, 0, all.size(0) / 3);
      tensors_[".attn_pool.kv." + part] = all.slice(0, all.size(0) / 3);
    }
  }

  // Converts the heads to those that timm has, without changing the outputs.
  void complete_heads() {
    if (!has("head")) return;
    if (has("norm_pre") && has("norm"))  // CLIP's projection has no bias
      tensors_.try_emplace(".head.bias", at::zeros(tensors_.at(".head.weight").size(0)));
    if (!has("dist_token") || has("head_dist")) return;
    for (const std::string part : {".weight", ".bias"}) {
      const at::Tensor of_one = take(".head" + part);
      tensors_[".head" + part] = 2 * of_one;
      tensors_[".head_dist" + part] = at::zeros_like(of_one);
    }
  }

  /// Each name starts with a dot, so that its first part is found like any other.
  std::map<std::string, at::Tensor> tensors_;
};

}  // namespace

bool has_transformers_names(const StateDict& tensors) {
  return std::ranges::any_of(tensors, [](const auto& entry) {
    return matches_any(entry.first, {"*embeddings.patch_embedding*", "*embedder.embedder"});
  });
}

StateDict from_transformers(const StateDict& tensors) {
  try {
    return Translation(tensors).run();
  } catch (const c10::Error& error) {
    if (std::string_view(error.what()).find("allocate") != std::string_view::npos) throw;
    throw InputError("its tensors have Transformers' names, but not its shapes: {}",
                     first_line(error.what_without_backtrace()));
  }
}

}  // namespace trainer
