#include "trainer/engine/runtime.h"

#include <spdlog/spdlog.h>

#include "core/cores.h"
#include "core/processor.h"
#include "engine/gpu_paths.h"
#include "engine/precision.h"
#include "ops/simd/target.h"
#include "trainer/core/system.h"
#include "trainer/core/text.h"
#include "trainer/device/device.h"
#include "trainer/engine/options.h"
#include "trainer/ops/fast_kernels.h"

namespace trainer {
namespace {

int own_cores(const Launch& launch, const Group& group) {
  const CoreClaim own = CoreClaim::of_this_process();
  std::vector<CoreClaim> claims;
  for (const std::string& text : group.gather_texts(Json(own).dump()))
    claims.push_back(Json::parse(text).get<CoreClaim>());
  // Independent ranks never talk. Unless it has been given a part of the machine, each takes the
  // others to have the same cores.
  if (group.size() < launch.size &&
      own.cores.size() * launch.local_size > std::thread::hardware_concurrency()) {
    claims.resize(launch.local_size, own);
  }
  return share_of_cores(claims, group.rank());
}

// Beside a GPU, the cores are the loader's, but for one that launches kernels. Without one, they
// are compute's, and loading needs a small share of them in short bursts.
void share_cores(Config& config, const Launch& launch, int cores, bool gpu) {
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
  const bool gpu = !device.is_cpu();
  if (config.device == "auto") config.device = gpu ? "cuda" : "cpu";
  if (config.amp_dtype == AmpDtype::kAuto)
    config.amp_dtype = gpu ? AmpDtype::kFloat16 : AmpDtype::kBFloat16;
  if (config.channels_last == Toggle::kAuto) {
    // On a GPU it pays only where tensor cores do the work.
    config.channels_last = !gpu || config.amp || config.tf32 ? Toggle::kOn : Toggle::kOff;
  }
  if (config.amp && !gpu && launch.rank == 0) warn_of_emulation(config);
  prepare_device(device, {1, config.tf32, config.deterministic});
  return device;
}

// These choices need the other ranks. Returns the number of loader threads.
int set_up_compute(Config& config, const Launch& launch, at::Device device, const Group& group) {
  const bool gpu = !device.is_cpu();
  share_cores(config, launch, own_cores(launch, group), gpu);
  prepare_device(device, {config.threads, config.tf32, config.deterministic});
  set_fast_kernels(config.fast_kernels);
  spdlog::info("Device: {}", describe_device(device));
  const bool vectors = has_simd_kernels() && !gpu && config.fast_kernels;
  spdlog::info("Compute: {}{}{}, {} compute and {} loader threads{}",
               config.amp ? name_of(config.amp_dtype) : "float32",
               config.channels_last == Toggle::kOn ? ", channels-last" : "",
               vectors ? fmt::format(", {} kernels", simd::target().name) : "", config.threads,
               config.data_loader.workers,
               launch.size > 1 ? fmt::format(" on each of {} ranks", launch.size) : "");
  if (gpu) choose_gpu_paths(config, device, group);
  return config.data_loader.workers;
}

// A teacher or a script may compute with the images before any layer would round them.
at::ScalarType input_dtype_of(const Config& config, at::Device device) {
  if (device.is_cpu() || config.has_teacher() || !config.model.torchscript.empty())
    return at::kFloat;
  return amp_dtype_of(config).value_or(at::kFloat);
}

}  // namespace

Runtime::Runtime(Config& config, const Launch& launch)
    : device(set_up_device(config, launch)),
      amp_dtype(amp_dtype_of(config)),
      input_dtype(input_dtype_of(config, device)),
      format(config.channels_last == Toggle::kOn ? at::MemoryFormat::ChannelsLast
                                                 : at::MemoryFormat::Contiguous),
      group(config.independent_training ? Group() : Group(launch, device, config.dist_timeout)),
      loader_threads(set_up_compute(config, launch, device, group)),
      upload(device, format, normalization(config), input_size(config).width) {}

}  // namespace trainer
