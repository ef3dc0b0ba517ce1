#include "device/device.h"

#include <ATen/Parallel.h>
#include <ATen/autocast_mode.h>
#include <torch/version.h>

#include <cstdlib>

#include "core/error.h"
#include "core/system.h"
#include "core/text.h"
#include "device/accelerator.h"
#include "device/cpu_allocator.h"

// LLVM's OpenMP runtime has it, and GNU's does not.
// NOLINTNEXTLINE(readability-redundant-declaration): this one is weak
extern "C" [[gnu::weak]] void kmp_set_defaults(const char* settings);

namespace trainer {

at::Device select_device(const std::string& name, int local_rank) {
  if (name == "cpu" || (name == "auto" && accelerator::device_count() == 0)) return at::kCPU;
  std::optional<int> index;
  if (name == "auto" || name == "cuda") {
    // Schedulers often show each task only its own GPU.
    index = accelerator::device_count() == 1 && environment_variable("CUDA_VISIBLE_DEVICES")
                ? 0
                : local_rank;
  }
  if (name.starts_with("cuda:")) index = parse_number<int>(name.substr(5));
  if (!index || *index < 0)
    throw InputError("found '{}', expected auto, cpu, cuda or cuda:N", name);
  if (accelerator::device_count() == 0) {
    throw InputError("found '{}', but {}; use cpu or auto", name, accelerator::why_absent());
  }
  if (*index >= accelerator::device_count()) {
    throw InputError("this process needs GPU {}, but only {} are visible", *index,
                     accelerator::device_count());
  }
  return {accelerator::type(), static_cast<at::DeviceIndex>(*index)};
}

std::string describe_device(at::Device device) {
  if (!device.is_cpu())
    return fmt::format("{} ({})", device.str(), accelerator::facts_of(device).name);
  return accelerator::device_count() == 0 ? fmt::format("cpu ({})", accelerator::why_absent())
                                          : "cpu";
}

void prepare_device(at::Device device, const ComputeOptions& options) {
  // A waiting thread otherwise spins for 200 ms, on a core that the one it waits for may need.
  if (kmp_set_defaults != nullptr && !environment_variable("KMP_BLOCKTIME") &&
      !environment_variable("OMP_WAIT_POLICY")) {
    kmp_set_defaults("KMP_BLOCKTIME=100us");
  }
  at::set_num_threads(options.threads);
  if (device.is_cpu()) {
    install_cpu_allocator();
    return;
  }
  at::Context& context = at::globalContext();
  if (options.deterministic) {
    setenv("CUBLAS_WORKSPACE_CONFIG", ":4096:8", /*replace=*/0);  // read at cuBLAS's first use
    context.setDeterministicAlgorithms(true, /*warn_only=*/false);
    context.setDeterministicFillUninitializedMemory(false);
  }
  context.setDeterministicCuDNN(options.deterministic);
  context.setBenchmarkCuDNN(!options.deterministic);
  context.setAllowTF32CuDNN(options.tf32);
  context.setAllowTF32CuBLAS(options.tf32);
  context.lazyInitDevice(device.type());
  accelerator::make_current(device);
}

void seed_device(at::Device device, uint64_t seed) {
  at::Generator generator = at::globalContext().defaultGenerator(device);
  const std::scoped_lock lock(generator.mutex());
  generator.set_current_seed(seed);
}

at::Tensor random_state(at::Device device) {
  at::Generator generator = at::globalContext().defaultGenerator(device);
  const std::scoped_lock lock(generator.mutex());
  return generator.get_state();
}

void set_random_state(at::Device device, const at::Tensor& state) {
  at::Generator generator = at::globalContext().defaultGenerator(device);
  const std::scoped_lock lock(generator.mutex());
  generator.set_state(state);
}

int64_t peak_memory_bytes(at::Device device) {
  return device.is_cpu() ? peak_memory_bytes() : accelerator::peak_reserved_bytes(device);
}

Recorder graph_recorder(at::Device device) {
  return device.is_cpu() ? Recorder() : accelerator::record_graph;
}

std::string compute_versions() {
  return fmt::format("LibTorch {}, {}", TORCH_VERSION, accelerator::versions());
}

void synchronize(at::Device device) {
  if (!device.is_cpu()) accelerator::synchronize();
}

Autocast::Autocast(at::Device device, std::optional<at::ScalarType> dtype)
    : type_(device.type()),
      was_enabled_(at::autocast::is_autocast_enabled(type_)),
      previous_dtype_(at::autocast::get_autocast_dtype(type_)) {
  at::autocast::increment_nesting();
  if (!dtype) return;
  at::autocast::set_autocast_enabled(type_, true);
  at::autocast::set_autocast_dtype(type_, *dtype);
}

std::optional<at::ScalarType> Autocast::current(at::Device device) {
  if (!at::autocast::is_autocast_enabled(device.type())) return std::nullopt;
  return at::autocast::get_autocast_dtype(device.type());
}

Autocast::~Autocast() {
  // The cache holds casts of the weights, which the next update makes stale.
  if (at::autocast::decrement_nesting() == 0) at::autocast::clear_cache();
  at::autocast::set_autocast_enabled(type_, was_enabled_);
  at::autocast::set_autocast_dtype(type_, previous_dtype_);
}

}  // namespace trainer
