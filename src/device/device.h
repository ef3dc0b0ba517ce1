#pragma once

#include <ATen/ATen.h>

#include <optional>
#include <string>

namespace trainer {

/// The device that "auto", "cpu", "cuda" or "cuda:N" means for this rank. Throws InputError.
at::Device select_device(const std::string& name, int local_rank);

/// Returns a text such as "cuda:0 (NVIDIA H100)" or "cpu (no GPU was found)".
std::string describe_device(at::Device device);

struct ComputeOptions {
  int threads = 1;
  bool tf32 = true;
  bool deterministic = false;
};

/// Sets LibTorch's process-wide switches for computing on `device`.
void prepare_device(at::Device device, const ComputeOptions& options);

/// Seeds the generator behind dropout and weight initialisation on `device`.
void seed_device(at::Device device, uint64_t seed);

/// The state of the device's random generator, for drawing the same numbers again.
at::Tensor random_state(at::Device device);
void set_random_state(at::Device device, const at::Tensor& state);

/// The most memory that this process has held on `device`.
int64_t peak_memory_bytes(at::Device device);

/// Records `work` without running it, and returns what runs it. Throws if it cannot be recorded.
using Recorder = std::function<std::function<void()>(const std::function<void()>& work)>;
/// The CUDA graph recorder; empty for a CPU. Each replay draws from the seed current at the time.
Recorder graph_recorder(at::Device device);

/// Returns a text such as "LibTorch 2.10.0, CUDA 13.0, cuDNN 9.15.1".
std::string compute_versions();

/// Blocks until the device has done all the work given to it.
void synchronize(at::Device device);

/// While it lives, this thread computes in `dtype` where that is safe. No dtype, no change.
class Autocast {
 public:
  Autocast(at::Device device, std::optional<at::ScalarType> dtype);
  Autocast(const Autocast&) = delete;
  Autocast& operator=(const Autocast&) = delete;
  ~Autocast();

  /// The type that this thread now computes in on `device`, if it is not the tensors' own.
  static std::optional<at::ScalarType> current(at::Device device);

 private:
  at::DeviceType type_;
  bool was_enabled_;
  at::ScalarType previous_dtype_;
};

/// While it lives, a GPU multiplies float32 matrices without rounding them to TF32.
class NoTf32Guard {
 public:
  NoTf32Guard() { at::globalContext().setAllowTF32CuBLAS(false); }
  NoTf32Guard(const NoTf32Guard&) = delete;
  NoTf32Guard& operator=(const NoTf32Guard&) = delete;
  ~NoTf32Guard() { at::globalContext().setAllowTF32CuBLAS(was_allowed_); }

 private:
  bool was_allowed_ = at::globalContext().allowTF32CuBLAS();
};

}  // namespace trainer
