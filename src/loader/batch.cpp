#include "loader/batch.h"

#include "device/device.h"
#include "device/transfer.h"
#include "loader/upload_kernel.h"

namespace trainer {
namespace {

at::Tensor row_of(const std::array<double, 3>& channels, bool grey, int width, at::Device device) {
  const at::Tensor levels = at::tensor(at::ArrayRef(channels)).mul(255);
  return (grey ? levels.mean() : levels).to(at::kFloat).repeat({width, 1}).to(device);
}

// `images` is [views, N, T, H, W, 3]. Float32 holds every step exactly, so the result has the bytes
// that apply_mixes gives.
at::Tensor mix_on_device(const at::Tensor& images, const at::Tensor& mixes) {
  const std::vector<at::Tensor> column = mixes.view({-1, 1, 1, 1, 1, 6}).unbind(5);
  const at::Tensor x = at::arange(images.size(4), mixes.options()).view({-1, 1});
  const at::Tensor y = at::arange(images.size(3), mixes.options()).view({-1, 1, 1});
  const at::Tensor in_box =
      ((x >= column[2]) & (x < column[4])) & ((y >= column[3]) & (y < column[5]));
  return images.index_select(1, column[0].flatten().to(at::kLong))
      .lerp_(images.narrow(1, 0, mixes.size(0)), column[1] * ~in_box)
      .add_(0.5)
      .floor_();
}

}  // namespace

Uploader::Uploader(at::Device device, at::MemoryFormat format, const Normalization& normalization,
                   int width)
    : device_(device),
      format_(format),
      mean_(row_of(normalization.mean, normalization.grey, width, device)),
      std_(row_of(normalization.std, normalization.grey, width, device)),
      luma_(normalization.grey ? at::tensor(at::ArrayRef(kLuma)).to(device) : at::Tensor()),
      noise_(at::globalContext().defaultGenerator(device).clone()) {
  synchronize(device);  // the copy stream reads these without waiting for anything
}

Batch Uploader::operator()(const HostBatch& batch, at::ScalarType type) const {
  const auto upload = [&](const at::Tensor& tensor) {
    if (!tensor.defined()) return tensor;
    at::Tensor sent = tensor.to(device_, /*non_blocking=*/true);
    if (batch.views == 1) return sent;
    return sent.dim() == 1 ? sent.repeat({batch.views}) : sent.repeat({batch.views, 1});
  };
  const std::vector<at::Tensor> ready = run_transfer(device_, [&] {
    return std::vector{suits_upload_kernel(batch, device_)
                           ? run_upload_kernel(batch, {luma_, mean_, std_}, type, format_)
                           : prepare(batch).to(type),
                       upload(batch.labels), upload(batch.partner_labels),
                       upload(batch.own_shares)};
  });
  return {ready[0], {ready[1], ready[2], ready[3]}, batch.views};
}

at::Tensor Uploader::prepare(const HostBatch& batch) const {
  const at::Tensor bytes = batch.pixels.to(device_, /*non_blocking=*/true);
  at::Tensor images = bytes.unflatten(1, {batch.views, std::max(batch.frames, 1), -1})
                          .transpose(0, 1)
                          .contiguous()
                          .to(at::kFloat);
  if (batch.pending_mixes.defined())
    images = mix_on_device(images, batch.pending_mixes.to(device_, /*non_blocking=*/true));
  if (luma_.defined()) images = images.mul_(luma_).sum(-1, /*keepdim=*/true);
  images.sub_(mean_.narrow(0, 0, images.size(-2))).div_(std_.narrow(0, 0, images.size(-2)));
  for (const Erasure& erasure : batch.erasures) erase(images[erasure.view], erasure);
  images = images.flatten(0, 1).movedim(-1, 1);
  return batch.frames > 0 ? images : images.squeeze(2).contiguous(format_);
}

void Uploader::erase(const at::Tensor& images, const Erasure& erasure) const {
  const Rect& box = erasure.box;
  const at::Tensor area =
      images[erasure.row].narrow(1, box.y, box.height).narrow(2, box.x, box.width);
  if (erasure.mode == EraseMode::kConst) {
    area.zero_();
    return;
  }
  noise_.set_current_seed(erasure.seed);
  const at::IntArrayRef shape =
      erasure.mode == EraseMode::kPixel ? area.sizes() : area.sizes().slice(3);
  area.copy_(at::randn(shape, noise_, area.options()));
}

}  // namespace trainer
