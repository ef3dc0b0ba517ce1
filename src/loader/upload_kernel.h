#pragma once

#include "loader/batch.h"

namespace trainer {

/// The normalisation constants, in float32 on the device. `luma` is undefined for colour input.
struct ChannelNumbers {
  at::Tensor luma;
  at::Tensor mean;
  at::Tensor deviation;
};

bool suits_upload_kernel(const HostBatch& batch, at::Device device);

/// Computes Batch::images from the bytes in one launch. Its erasing noise is not LibTorch's.
at::Tensor run_upload_kernel(const HostBatch& batch, const ChannelNumbers& numbers,
                             at::ScalarType type, at::MemoryFormat format);

}  // namespace trainer
