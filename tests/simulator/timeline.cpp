#include "simulator/timeline.h"

#include <ATen/core/grad_mode.h>
#include <c10/util/ScopeExit.h>
#include <c10/util/Type.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <deque>

#include "simulator/settings.h"

// Only one thread works at a time: the main one waits while autograd's runs a backward pass.
namespace trainer::simulator {
namespace {

struct Graph {
  struct Step {
    std::function<void()> run;
    int64_t bytes;
    /// Empty unless it is one of ours.
    std::string kernel{};
  };

  std::vector<Step> steps;
  /// What was allocated while recording.
  std::map<const Block*, std::shared_ptr<Block>> pool;
  /// What else it uses, and while recording, the bytes that were there before.
  std::map<const Block*, std::pair<std::weak_ptr<Block>, std::vector<std::byte>>> outside;
};

struct Timeline {
  Counts counts;
  Graph* recording = nullptr;
  /// The bytes of the next operator's operands, by their start.
  std::map<const void*, int64_t> operands;
  Mark finished;
  /// The values and the targets of the copies to the host that are not finished.
  std::deque<std::pair<at::Tensor, at::Tensor>> copies;
  int64_t copies_at_last_event = 0;
  Counts at_last_event;
  /// Before and after the last update. trainer records an event after each.
  std::array<Counts, 2> around_update;
};

Timeline& timeline() {
  static auto* const only = new Timeline;
  return *only;
}

void count_operator(int64_t bytes, double slowdown) {
  Counts& counts = timeline().counts;
  ++counts.operators;
  counts.bytes += bytes;
  counts.cost += slowdown * static_cast<double>(bytes);
}

void replay(const Graph& graph) {
  refuse_while_recording("a replay");
  for (const auto& [address, use] : graph.outside)
    TORCH_CHECK(!use.first.expired(),
                "a replay uses memory that has been freed since its recording");
  const at::NoGradGuard no_grad;
  for (const Graph::Step& step : graph.steps) {
    step.run();
    count_operator(step.bytes, 1);
    if (!step.kernel.empty()) ++timeline().counts.launches[step.kernel];
  }
  ++timeline().counts.replays;
}

}  // namespace

const Counts& counts() { return timeline().counts; }

void note_operand(const at::Tensor& tensor) {
  const std::shared_ptr<Block> block = block_of(tensor);
  auto bytes = static_cast<int64_t>(tensor.nbytes());
  for (int64_t dim = 0; dim < tensor.dim(); ++dim) {
    if (tensor.stride(dim) == 0 && tensor.size(dim) > 0) bytes /= tensor.size(dim);  // expanded
  }
  timeline().operands[tensor.const_data_ptr()] = bytes;
  Graph* const graph = timeline().recording;
  if (graph == nullptr || graph->pool.contains(block.get()) || graph->outside.contains(block.get()))
    return;
  graph->outside[block.get()] = {block, {block->data, block->data + block->bytes}};
}

void note_allocation(const std::shared_ptr<Block>& block) {
  if (Graph* const graph = timeline().recording) graph->pool[block.get()] = block;
}

void note_operator(std::string_view name, std::function<void()> again) {
  int64_t bytes = 0;
  for (const auto& operand : std::exchange(timeline().operands, {})) bytes += operand.second;
  if (is_named(name, settings().unrecordable)) refuse_while_recording(name);
  if (Graph* const graph = timeline().recording) {
    graph->steps.push_back({std::move(again), bytes});
  } else {
    count_operator(bytes, is_named(name, settings().slow) ? 100 : 1);
  }
}

void note_launch(std::string_view type, std::function<void()> again) {
  note_operator(type, std::move(again));
  std::string kernel = c10::demangle(std::string(type).c_str());
  kernel = kernel.substr(0, kernel.find('<'));
  kernel = kernel.substr(kernel.rfind(':') + 1);
  if (Graph* const graph = timeline().recording) {
    graph->steps.back().kernel = kernel;
  } else {
    ++timeline().counts.launches[kernel];
  }
}

void refuse_while_recording(std::string_view what) {
  TORCH_CHECK(timeline().recording == nullptr, what, " is not permitted while a graph is recorded");
}

void note_read_back(std::string_view what) {
  refuse_while_recording(fmt::format("a read-back by {}", what));
  ++timeline().counts.read_backs;
  wait_for(now());
}

void queue_copy_to_host(at::Tensor values, const at::Tensor& target) {
  refuse_while_recording("a copy to the host");
  target.view(at::kByte).fill_(0xFF);
  timeline().copies.emplace_back(std::move(values), target);
}

Mark now() {
  return {counts().replays, timeline().finished.copies + std::ssize(timeline().copies)};
}

Mark mark_event() {
  Timeline& all = timeline();
  all.counts.most_ahead =
      std::max(all.counts.most_ahead, all.counts.replays - all.finished.replays);
  // An event that follows a copy ends a batch of inference.
  if (std::exchange(all.copies_at_last_event, now().copies) == now().copies)
    all.around_update = {all.at_last_event, all.counts};
  all.at_last_event = all.counts;
  return now();
}

void wait_for(Mark mark) {
  refuse_while_recording("waiting for the device");
  Mark& finished = timeline().finished;
  finished.replays = std::max(finished.replays, mark.replays);
  for (auto& copies = timeline().copies; finished.copies < mark.copies; ++finished.copies) {
    copies.front().second.copy_(copies.front().first);
    copies.pop_front();
  }
}

std::function<void()> record(const std::function<void()>& work) {
  wait_for(now());
  const auto graph = std::make_shared<Graph>();
  // The work does run, since only that gives the shapes of its results. Then it is undone.
  const auto undo = c10::make_scope_exit([&] {
    timeline().recording = nullptr;
    timeline().operands.clear();
    for (const auto& entry : graph->pool) entry.second->spoil();
    for (auto& [address, use] : graph->outside) {
      if (const auto block = use.first.lock()) std::ranges::copy(use.second, block->data);
      use.second = std::vector<std::byte>();
    }
  });
  timeline().recording = graph.get();
  work();
  ++timeline().counts.recordings;
  return [graph] { replay(*graph); };
}

std::string describe_counts() {
  const auto& [before, after] = timeline().around_update;
  std::vector<std::string> launches;
  for (const auto& [kernel, count] : after.launches) {
    const int64_t own = count - (before.launches.contains(kernel) ? before.launches.at(kernel) : 0);
    if (own > 0) launches.push_back(fmt::format("{} {}", own, kernel));
  }
  return fmt::format(
      "Simulated: {} recordings, {} replays, at most {} ahead, {} read-backs in all. The last "
      "update: {} operators, {} "
      "bytes, {} read-backs.\nIts launches: {}.",
      counts().recordings, counts().replays, counts().most_ahead, counts().read_backs,
      after.operators - before.operators, after.bytes - before.bytes,
      after.read_backs - before.read_backs, fmt::join(launches, ", "));
}

}  // namespace trainer::simulator
