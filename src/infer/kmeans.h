#pragma once

#include <ATen/ATen.h>

// Clustering by cosine similarity.
namespace trainer {

/// Scales each row to unit length.
at::Tensor l2_normalize(const at::Tensor& rows);

/// For each row, the indices of the `count` centres with the largest cosine: [rows, count].
at::Tensor nearest_centres(const at::Tensor& directions, const at::Tensor& centres, int64_t count);

/// k-means on the unit sphere, starting from evenly spaced rows. Returns [count, width] centres.
at::Tensor spherical_kmeans(const at::Tensor& directions, int64_t count);

}  // namespace trainer
