#pragma once

#include "trainer/data/batch.h"

namespace trainer {

/// Float32 tensors on the device, of which `luma` is undefined for colour.
struct ChannelNumbers {
  at::Tensor luma;
  at::Tensor mean;
  at::Tensor deviation;
};

bool suits_upload_kernel(const HostBatch& batch, at::Device device);

/// Batch::images from the bytes, in one launch. Its noise for erasing is not LibTorch's.
at::Tensor run_upload_kernel(const HostBatch& batch, const ChannelNumbers& numbers,
                             at::ScalarType type, at::MemoryFormat format);

}  // namespace trainer
