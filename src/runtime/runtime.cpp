#include "runtime/runtime.h"

#include <spdlog/spdlog.h>

#include "core/cores.h"
#include "core/processor.h"
#include "core/system.h"
#include "core/text.h"
#include "device/accelerator.h"
#include "device/device.h"
#include "ops/fast_kernels.h"
#include "ops/simd/target.h"
#include "runtime/gpu_paths.h"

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
void share_cores(ComputeSpec& compute, const Launch& launch, int cores, bool gpu) {
  // For several local ranks torchrun sets OMP_NUM_THREADS=1 by itself; that is not a user's wish.
  int wish = parse_number<int>(environment_variable("OMP_NUM_THREADS").value_or("")).value_or(0);
  if (wish == 1 && launch.local_size > 1 && environment_variable("TORCHELASTIC_RUN_ID")) wish = 0;
  if (compute.threads == 0) compute.threads = wish > 0 ? wish : (gpu ? std::min(cores, 4) : cores);
  if (compute.workers == 0) {
    compute.workers = gpu ? std::clamp(cores - 1, 1, 32) : std::max(std::min(cores, 2), cores / 4);
  }
}

void warn_of_emulation(const ComputeSpec& compute, at::Device device) {
  const bool half = compute.amp_dtype == AmpDtype::kFloat16;
  if (!device.is_cpu()) {
    if (half || accelerator::facts_of(device).has_bfloat16) return;
    spdlog::warn(
        "{}: this GPU has no bfloat16 instructions, so mixed precision is slower than "
        "amp_dtype=float16",
        compute.origins.locate("amp_dtype"));
    return;
  }
  if (half ? processor().has_float16 : processor().has_bfloat16) return;
  spdlog::warn("{}: this CPU has no {} instructions, so mixed precision is slower than {}",
               compute.origins.locate(half ? "amp_dtype" : "amp"), name_of(compute.amp_dtype),
               processor().has_bfloat16 ? "amp_dtype=bfloat16" : "amp=false");
}

// A GPU is busy only with many pixels at once, and inference keeps no activations.
int default_evaluation_views(const InputSpec& input, at::Device device) {
  constexpr int64_t kFewest = 32;
  constexpr int64_t kMost = 1024;
  constexpr int64_t kPixels = int64_t{256} * 224 * 224;
  if (device.is_cpu()) return kFewest;
  const int64_t pixels = std::max<int64_t>(input.size.area(), 1) * std::max(input.frames, 1);
  return static_cast<int>(std::clamp(kPixels / pixels / kFewest * kFewest, kFewest, kMost));
}

at::Device set_up_device(ComputeSpec& compute, const InputSpec& input, const Launch& launch) {
  const at::Device device = compute.origins.blaming(
      "device", [&] { return select_device(compute.device, launch.local_rank); });
  const bool gpu = !device.is_cpu();
  if (compute.device == "auto") compute.device = gpu ? "cuda" : "cpu";
  if (compute.amp_dtype == AmpDtype::kAuto)
    compute.amp_dtype = gpu ? AmpDtype::kFloat16 : AmpDtype::kBFloat16;
  if (compute.channels_last == Toggle::kAuto) {
    // On a GPU, channels-last pays only where tensor cores do the work.
    compute.channels_last = !gpu || compute.amp || compute.tf32 ? Toggle::kOn : Toggle::kOff;
  }
  if (compute.evaluation_views == 0)
    compute.evaluation_views = default_evaluation_views(input, device);
  if (compute.amp && launch.rank == 0) warn_of_emulation(compute, device);
  prepare_device(device, {1, compute.tf32, compute.deterministic});
  return device;
}

// These choices need the other ranks. Returns the number of loader threads.
int set_up_compute(ComputeSpec& compute, const Launch& launch, at::Device device,
                   const Group& group) {
  const bool gpu = !device.is_cpu();
  share_cores(compute, launch, own_cores(launch, group), gpu);
  prepare_device(device, {compute.threads, compute.tf32, compute.deterministic});
  set_fast_kernels(compute.fast_kernels);
  spdlog::info("Device: {}", describe_device(device));
  const bool vectors = has_simd_kernels() && !gpu && compute.fast_kernels;
  spdlog::info("Compute: {}{}{}, {} compute and {} loader threads{}",
               compute.amp ? name_of(compute.amp_dtype) : "float32",
               compute.channels_last == Toggle::kOn ? ", channels-last" : "",
               vectors ? fmt::format(", {} kernels", simd::target().name) : "", compute.threads,
               compute.workers,
               launch.size > 1 ? fmt::format(" on each of {} ranks", launch.size) : "");
  if (gpu) choose_gpu_paths(compute, device, group);
  return compute.workers;
}

}  // namespace

Runtime::Runtime(ComputeSpec compute, const InputSpec& input, const Launch& launch)
    : chosen_(std::move(compute)),
      device(set_up_device(chosen_, input, launch)),
      amp_dtype(chosen_.autocast_type()),
      input_dtype(device.is_cpu() || chosen_.needs_float_input ? at::kFloat
                                                               : amp_dtype.value_or(at::kFloat)),
      format(chosen_.channels_last == Toggle::kOn ? at::MemoryFormat::ChannelsLast
                                                  : at::MemoryFormat::Contiguous),
      group(chosen_.independent ? Group() : Group(launch, device, chosen_.timeout_seconds)),
      loader_threads(set_up_compute(chosen_, launch, device, group)),
      upload(device, format, input.normalization(),
             std::max(input.size.width, chosen_.teachers_side)) {}

}  // namespace trainer
