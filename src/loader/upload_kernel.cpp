#include "loader/upload_kernel.h"

#include "device/transfer.h"
#include "ops/fast_kernels.h"
#include "ops/gpu_tensors.h"

namespace trainer {
namespace {

int64_t samples_in(const HostBatch& batch) {
  return (batch.pending_mixes.defined() ? batch.pending_mixes : batch.pixels).size(0);
}

gpu::Fill fill_of(EraseMode mode) {
  if (mode == EraseMode::kConst) return gpu::Fill::kZero;
  return mode == EraseMode::kRand ? gpu::Fill::kNoisePerChannel : gpu::Fill::kNoisePerValue;
}

// Packs the erased boxes in the layout of gpu::Upload::boxes.
at::Tensor box_table(const HostBatch& batch, at::Device device) {
  if (batch.erasures.empty()) return {};
  const int64_t samples = samples_in(batch);
  std::vector<std::vector<int64_t>> boxes(samples * batch.views);
  for (const auto& [row, view, box, mode, seed] : batch.erasures) {
    std::vector<int64_t>& own = boxes.at(view * samples + row);
    own.insert(own.end(), {box.x, box.y, box.x + box.width, box.y + box.height,
                           static_cast<int64_t>(fill_of(mode)), static_cast<int64_t>(seed)});
  }
  std::vector<int64_t> table(boxes.size() + 1, std::ssize(boxes) + 1);
  for (size_t picture = 0; picture < boxes.size(); ++picture) {
    table.insert(table.end(), boxes[picture].begin(), boxes[picture].end());
    table[picture + 1] = std::ssize(table);
  }
  at::Tensor staged = staging_tensor({std::ssize(table)}, at::kLong, device);
  std::ranges::copy(table, staged.data_ptr<int64_t>());
  return staged;
}

}  // namespace

bool suits_upload_kernel(const HostBatch& batch, at::Device device) {
  return !device.is_cpu() && uses(FastPath::kUpload) && batch.pixels.numel() > 0 &&
         batch.pixels.is_contiguous() && batch.pixels.stride(0) <= INT_MAX;
}

at::Tensor run_upload_kernel(const HostBatch& batch, const ChannelNumbers& numbers,
                             at::ScalarType type, at::MemoryFormat format) {
  using gpu::address_of;
  const at::Device device = numbers.mean.device();
  const auto send = [&](const at::Tensor& tensor) {
    return tensor.defined() ? tensor.to(device, /*non_blocking=*/true) : tensor;
  };
  const at::Tensor bytes = send(batch.pixels);
  const at::Tensor mixes = send(batch.pending_mixes);
  const at::Tensor boxes = send(box_table(batch, device));

  const auto samples = static_cast<int>(samples_in(batch));
  const int frames = std::max(batch.frames, 1);
  const auto height = static_cast<int>(bytes.size(1) / batch.views / frames);
  const auto width = static_cast<int>(bytes.size(2));
  const int channels = numbers.luma.defined() ? 1 : 3;
  std::vector<int64_t> sizes{int64_t{samples} * batch.views, channels, height, width};
  if (batch.frames > 0) sizes.insert(sizes.begin() + 2, frames);
  at::Tensor images = at::empty(sizes, bytes.options().dtype(type),
                                batch.frames > 0 ? at::MemoryFormat::ChannelsLast3d : format);
  gpu::with_type(type, [&]<class T>(T) {
    gpu::launch(gpu::Upload<T>{
        samples, batch.views, frames * height * width, height, width, address_of<uint8_t>(bytes),
        address_of(mixes), address_of(numbers.luma), address_of(numbers.mean),
        address_of(numbers.deviation), address_of<int64_t>(boxes), address_of<T>(images),
        static_cast<int>(images.stride(-1)), static_cast<int>(images.stride(1))});
  });
  return images;
}

}  // namespace trainer
