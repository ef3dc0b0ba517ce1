#include "runtime/gpu_paths.h"

#include <spdlog/spdlog.h>

#include "core/files.h"
#include "core/stored_json.h"
#include "device/accelerator.h"
#include "device/memory.h"
#include "runtime/trials.h"

namespace trainer {
namespace {

constexpr const char* kChoicesFile = "fast_paths.json";

constexpr auto kGpuPaths = std::to_array<std::pair<FastPath, const char*>>({
    {FastPath::kBatchNorm, "batch_norm"},
    {FastPath::kLayerNorm, "layer_norm"},
    {FastPath::kGelu, "gelu"},
    {FastPath::kAggregation, "aggregation"},
    {FastPath::kChannelGate, "squeeze_excite"},
    {FastPath::kMaxPool, "max_pool"},
    {FastPath::kUpload, "upload"},
    {FastPath::kUpdate, "update"},
});

bool goes_by_timing(const ComputeSpec& compute) {
  return compute.fast_kernels && !compute.deterministic;
}

at::ScalarType compute_type(const ComputeSpec& compute) {
  return compute.autocast_type().value_or(at::kFloat);
}

// Names the GPU, dtype and optimizer that a stored timing is valid for.
std::string cache_key(const ComputeSpec& compute, at::Device device) {
  return fmt::format("{}, {}, {}", accelerator::facts_of(device).name,
                     c10::toString(compute_type(compute)), compute.optimizer);
}

Json earlier_choices(const ComputeSpec& compute, at::Device device) {
  const fs::path file = compute.folder / kChoicesFile;
  if (!fs::exists(file)) return Json::object();
  const Json stored = read_stored_json(file, 1 << 20);
  if (!stored.is_object() || !std::ranges::all_of(stored.value("paths", Json()), &Json::is_boolean))
    throw InputError("{} is not as trainer wrote it; delete it to time the paths again", file);
  return stored.value("timed_on", Json()) == cache_key(compute, device)
             ? stored.value("paths", Json::object())
             : Json::object();
}

// Returns the speedup over LibTorch, or nothing if there is too little free memory to time it.
std::optional<double> speedup_of(FastPath path, const std::vector<Trial>& trials,
                                 at::Device device) {
  double plain = 0;
  double fast = 0;
  try {
    for (const Trial& trial : trials) {
      if (trial.path != path) continue;
      plain += time_trial(trial, Trial::Side::kPlain, device);
      fast += time_trial(trial, Trial::Side::kFast, device);
    }
  } catch (const std::exception& error) {
    if (!is_out_of_memory(error)) throw;
    return std::nullopt;
  }
  return plain / fast;
}

void drop_slow_paths(ComputeSpec& compute, at::Device device) {
  Json& faster = compute.timed_paths = earlier_choices(compute, device);
  const std::vector<Trial> trials = trials_for(device, compute_type(compute), compute.optimizer);
  std::vector<std::string> timings;
  for (const auto& [path, name] : kGpuPaths) {
    if (!uses(path)) continue;
    if (!faster.contains(name) && !compute.forward_only) {
      if (const std::optional<double> speedup = speedup_of(path, trials, device)) {
        faster[name] = *speedup > 1;
        timings.push_back(fmt::format("{} {:.2f}", name, *speedup));
      }
    }
    set_fast_path(path, faster.value(name, true));
  }
  if (!timings.empty()) spdlog::info("Times as fast as LibTorch: {}", fmt::join(timings, ", "));
}

// Ranks that took different paths would round differently, or call different collectives.
void agree_on_paths(ComputeSpec& compute, const Group& group) {
  std::vector<int> off;
  off.reserve(kGpuPaths.size() + 1);
  for (const auto& entry : kGpuPaths) off.push_back(uses(entry.first) ? 0 : 1);
  off.push_back(compute.cuda_graph ? 0 : 1);
  group.max(at::from_blob(off.data(), {std::ssize(off)}, at::kInt));
  for (size_t i = 0; i < kGpuPaths.size(); ++i) set_fast_path(kGpuPaths[i].first, off[i] == 0);
  compute.cuda_graph = off.back() == 0;
}

void drop_faulty_paths(ComputeSpec& compute, at::Device device) {
  std::vector<Trial> trials =
      trials_for(device, compute_type(compute),
                 compute.forward_only ? std::nullopt : std::optional(compute.optimizer));
  if (compute.cuda_graph && !compute.forward_only) trials.push_back(graph_trial(device));
  for (const Trial& trial : trials) {
    if (trial.path && !uses(*trial.path)) continue;
    const PathCheck check = check_against_reference(trial);
    if (check.passed()) continue;
    if (check.lacked_memory) {
      spdlog::warn(
          "too little memory is free to check the fast path '{}' ({}), so this launch uses the "
          "plain one",
          check.name, check.failure);
    } else {
      spdlog::warn(
          "the fast path '{}' failed its check on this device ({}), so the plain one is used. "
          "Please "
          "report this",
          check.name,
          check.failure.empty() ? fmt::format("off by {:.2g}", check.error) : check.failure);
    }
    if (trial.path) {
      set_fast_path(*trial.path, false);
    } else {
      compute.cuda_graph = false;
    }
  }
}

}  // namespace

void choose_gpu_paths(ComputeSpec& compute, at::Device device, const Group& group) {
  drop_faulty_paths(compute, device);
  if (goes_by_timing(compute) && group.is_main()) drop_slow_paths(compute, device);
  accelerator::trim_memory(device);
  agree_on_paths(compute, group);
  std::vector<const char*> on;
  std::vector<const char*> off;
  for (const auto& [path, name] : kGpuPaths) (uses(path) ? on : off).push_back(name);
  spdlog::info("Fast paths: {}{}", on.empty() ? "none" : fmt::format("{}", fmt::join(on, ", ")),
               on.empty() || off.empty() ? "" : fmt::format("; not {}", fmt::join(off, ", ")));
}

std::map<std::string, bool> gpu_paths_in_use() {
  std::map<std::string, bool> in_use;
  for (const auto& [path, name] : kGpuPaths) in_use[name] = uses(path);
  return in_use;
}

void save_gpu_paths(const ComputeSpec& compute, at::Device device) {
  if (device.is_cpu() || !goes_by_timing(compute)) return;
  const Json choices{{"timed_on", cache_key(compute, device)}, {"paths", compute.timed_paths}};
  write_atomically(compute.folder / kChoicesFile, choices.dump(2) + '\n');
}

}  // namespace trainer
