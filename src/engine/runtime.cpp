#include "trainer/engine/runtime.h"

#include <spdlog/spdlog.h>

#include "core/processor.h"
#include "ops/simd/target.h"
#include "trainer/core/system.h"
#include "trainer/core/text.h"
#include "trainer/device/device.h"
#include "trainer/engine/options.h"
#include "trainer/engine/selftest.h"
#include "trainer/ops/fast_kernels.h"

namespace trainer {
namespace {

// Beside a GPU, the cores are the loader's, but for one that launches kernels. Without one, they
// are compute's, and loading needs a small share of them in short bursts.
void share_cores(Config& config, const Launch& launch, bool gpu) {
  const int usable = usable_cores();
  // A launcher that has pinned us to our share of the machine has done the dividing.
  const int even_share = static_cast<int>(std::thread::hardware_concurrency()) / launch.local_size;
  const bool pinned = environment_variable("SLURM_STEP_NUM_TASKS") && !environment_variable("RANK");
  const bool bound = pinned || environment_variable("OMPI_COMM_WORLD_SIZE");
  const int cores = std::max(1, bound ? std::min(usable, even_share) : usable / launch.local_size);
  // For several local ranks torchrun sets OMP_NUM_THREADS=1 by itself; that is not a user's wish.
  int wish = parse_number<int>(environment_variable("OMP_NUM_THREADS").value_or("")).value_or(0);
  if (wish == 1 && launch.local_size > 1 && environment_variable("TORCHELASTIC_RUN_ID")) wish = 0;
  if (config.threads == 0) config.threads = wish > 0 ? wish : (gpu ? std::min(cores, 4) : cores);
  if (config.data_loader.workers == 0) {
    config.data_loader.workers =
        gpu ? std::clamp(cores - 1, 1, 32) : std::max(std::min(cores, 2), cores / 4);
  }
}

void warn_of_emulation(const Config& config) {
  const bool half = config.amp_dtype == AmpDtype::kFloat16;
  if (half ? processor().has_float16 : processor().has_bfloat16) return;
  spdlog::warn("{}: this CPU has no {} instructions, so mixed precision is slower than {}",
               config.locate(half ? "amp_dtype" : "amp"), name_of(config.amp_dtype),
               processor().has_bfloat16 ? "amp_dtype=bfloat16" : "amp=false");
}

at::Device set_up_device(Config& config, const Launch& launch) {
  const at::Device device =
      blaming(config, "device", [&] { return select_device(config.device, launch.local_rank); });
  const bool gpu = device.is_cuda();
  if (config.device == "auto") config.device = gpu ? "cuda" : "cpu";
  if (config.amp_dtype == AmpDtype::kAuto)
    config.amp_dtype = gpu ? AmpDtype::kFloat16 : AmpDtype::kBFloat16;
  if (config.channels_last == Toggle::kAuto) {
    // On a GPU it pays only where tensor cores do the work.
    config.channels_last = !gpu || config.amp || config.tf32 ? Toggle::kOn : Toggle::kOff;
  }
  if (config.amp && !gpu && launch.rank == 0) warn_of_emulation(config);
  share_cores(config, launch, gpu);
  prepare_device(device, {config.threads, config.tf32, config.deterministic});
  set_fast_kernels(config.fast_kernels);
  if (gpu) drop_faulty_paths(config, device);
  spdlog::info("Device: {}", describe_device(device));
  const bool vectors = has_simd_kernels() && !gpu && config.fast_kernels;
  spdlog::info("Compute: {}{}{}, {} compute and {} loader threads{}",
               config.amp ? name_of(config.amp_dtype) : "float32",
               config.channels_last == Toggle::kOn ? ", channels-last" : "",
               vectors ? fmt::format(", {} kernels", simd::target().name) : "", config.threads,
               config.data_loader.workers,
               launch.size > 1 ? fmt::format(" on each of {} ranks", launch.size) : "");
  return device;
}

std::optional<at::ScalarType> amp_dtype_of(const Config& config) {
  if (!config.amp) return std::nullopt;
  return config.amp_dtype == AmpDtype::kFloat16 ? at::kHalf : at::kBFloat16;
}

}  // namespace

Runtime::Runtime(Config& config, const Launch& launch)
    : device(set_up_device(config, launch)),
      amp_dtype(amp_dtype_of(config)),
      format(config.channels_last == Toggle::kOn ? at::MemoryFormat::ChannelsLast
                                                 : at::MemoryFormat::Contiguous),
      group(config.independent_training ? Group() : Group(launch, device, config.dist_timeout)),
      loader_threads(config.data_loader.workers),
      upload(device, format, normalization(config), input_size(config).width) {}

}  // namespace trainer
