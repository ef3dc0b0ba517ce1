#pragma once

#include <ATen/ATen.h>

#include <functional>
#include <string>
#include <vector>

// All that depends on which accelerator it is. cuda.cpp implements it, cuda_absent.cpp stands in
// for CPU builds, and the tests link a simulator in the place of either.
namespace trainer::accelerator {

at::DeviceType type();
inline bool holds(const at::Tensor& tensor) { return tensor.device().type() == type(); }

int device_count();
/// Why device_count() is 0.
std::string why_absent();
std::string versions();

struct Facts {
  std::string name;
  /// Identifies the device in every process that sees it, whatever its index there.
  std::string identity;
  int64_t cache_bytes;
  /// Whether it multiplies in bfloat16 itself, rather than by emulation.
  bool has_bfloat16;
};
Facts facts_of(at::Device device);

void make_current(at::Device device);
void synchronize();
/// How long the device takes for the work that this queues.
double seconds_of(const std::function<void()>& work);

int64_t peak_reserved_bytes(at::Device device);
/// Gives unused memory back to the driver, and starts the peak anew.
void trim_memory(at::Device device);
/// Where the kernel that is launched next finds this tensor.
void* kernel_address(const at::Tensor& tensor);

std::function<void()> record_graph(const std::function<void()>& work);
std::vector<at::Tensor> run_on_copy_stream(const std::function<std::vector<at::Tensor>()>& work);

}  // namespace trainer::accelerator
