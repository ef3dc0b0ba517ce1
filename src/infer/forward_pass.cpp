#include "infer/forward_pass.h"

#include <spdlog/spdlog.h>

#include "core/text.h"
#include "device/memory.h"
#include "models/probe_blend.h"

namespace trainer {
namespace {

Recorder inference_recorder(const Runtime& runtime) {
  const ComputeSpec& compute = runtime.chosen();
  return compute.cuda_graph && !compute.is_scripted && runtime.inference.can_record
             ? graph_recorder(runtime.device)
             : Recorder();
}

}  // namespace

ForwardPass::ForwardPass(Classifier& model, const Runtime& runtime,
                         std::optional<Backbone> backbone)
    : model_(model),
      runtime_(runtime),
      backbone_(std::move(backbone)),
      packed_(model),
      graph_("forward passes", inference_recorder(runtime),
             [this](const Batch& batch) { return compute(batch.images); }) {}

ViewOutputs ForwardPass::operator()(const Batch& batch) {
  if (model_.is_training()) model_.eval();
  const at::Tensor rows = run_in_parts(batch.images).unflatten(0, {batch.views, -1});
  const bool of_videos = batch.images.dim() == 5;
  if (!backbone_) return {rows, {}, of_videos};
  return {rows.slice(2, 0, -backbone_->width()), rows.slice(2, -backbone_->width()), of_videos};
}

at::Tensor ForwardPass::run_in_parts(const at::Tensor& images) {
  int64_t& most = runtime_.inference.most_images;
  for (;;) {
    try {
      if (images.size(0) <= most) return run_part(images);
      std::vector<at::Tensor> parts = images.split(most);
      for (at::Tensor& part : parts) part = run_part(part);
      return at::cat(parts);
    } catch (const std::exception& error) {
      const int64_t tried = std::min(most, images.size(0));
      if (runtime_.device.is_cpu() || !is_out_of_gpu_memory(error) || tried == 1) throw;
      most = (tried + 1) / 2;
      graph_.release();
      graph_images_ = 0;
      spdlog::info("{} images do not fit on the GPU at once, so inference takes {} at a time ({})",
                   tried, most, first_line(error.what()));
    }
  }
}

at::Tensor ForwardPass::run_part(const at::Tensor& images) {
  if (images.size(0) < graph_images_) return compute(images);
  graph_images_ = images.size(0);
  const at::Tensor rows = graph_.run({images, {}});
  runtime_.inference.can_record = graph_.can_record();
  if (graph_.replays() && !std::exchange(runtime_.inference.has_replayed, true))
    spdlog::info("Inference now runs as a CUDA graph");
  return rows;
}

at::Tensor ForwardPass::compute(const at::Tensor& images) {
  const at::NoGradGuard no_grad;
  const Autocast autocast(runtime_.device, runtime_.amp_dtype);
  if (!backbone_) return answer(model_, images).to(at::kFloat);
  const auto [features, logits] = backbone_->run(images);
  return at::cat({logits.to(at::kFloat), features}, 1);
}

}  // namespace trainer
