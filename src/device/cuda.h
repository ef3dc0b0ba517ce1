#pragma once

#include <ATen/ATen.h>

#include <functional>
#include <string>
#include <vector>

// All that needs CUDA's headers. cuda.cpp implements it; cuda_absent.cpp stands in for CPU builds.
namespace trainer::cuda {

int device_count();
/// Why device_count() is 0.
std::string why_absent();
std::string device_name(at::Device device);
void make_current(at::Device device);
void synchronize();
int64_t peak_reserved_bytes(at::Device device);
std::string versions();
std::function<void()> record_graph(const std::function<void()>& work);
std::vector<at::Tensor> run_on_copy_stream(const std::function<std::vector<at::Tensor>()>& work);

}  // namespace trainer::cuda
