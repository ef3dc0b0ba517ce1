// Each thread of a block is a fiber. Threads of the system would be a thousand times slower, and
// would find a race only by luck.

#include "simulator/blocks.h"

#include <ucontext.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <span>

#include "ops/gpu/thread.h"

namespace trainer::simulator {
namespace {

using gpu::kThreads;
using gpu::kWarp;

enum class State : uint8_t { kReady, kAtShuffle, kAtBarrier, kDone };

// Of __builtin_setjmp, which unlike swapcontext() makes no system call.
using Place = std::array<void*, 5>;

struct Fiber {
  State state;
  Place place;
  bool begun;
  /// Shuffles take turns between the two, so that a lane may offer its next before all have read.
  std::array<double, 2> offered;
  int shuffles;
};

std::array<Fiber, kThreads> fibers;
Place scheduler;
int running_thread = 0;
int running_block = 0;
const std::function<void()>* work = nullptr;

[[gnu::noinline]] void jump_to(Place& place) { __builtin_longjmp(place.data(), 1); }

[[gnu::noinline]] void pause_as(State state) {
  fibers[running_thread].state = state;
  if (__builtin_setjmp(fibers[running_thread].place.data()) == 0) jump_to(scheduler);
}

void serve_blocks() {
  while (true) {
    (*work)();
    pause_as(State::kDone);
  }
}

[[gnu::noinline]] void begin_fiber() {
  constexpr size_t kStackBytes = 256 << 10;
  static ucontext_t context;
  getcontext(&context);
  context.uc_stack = {.ss_sp = operator new(kStackBytes), .ss_flags = 0, .ss_size = kStackBytes};
  makecontext(&context, serve_blocks, 0);
  fibers[running_thread].begun = true;
  setcontext(&context);
}

[[gnu::noinline]] void resume(int thread) {
  running_thread = thread;
  if (__builtin_setjmp(scheduler.data()) != 0) return;
  if (!fibers[thread].begun) begin_fiber();
  jump_to(fibers[thread].place);
}

// Lets them go on if all wait in that state. False if none does.
bool release(std::span<Fiber> group, State state, const char* what) {
  const auto waiting = std::ranges::count(group, state, &Fiber::state);
  if (waiting == 0) return false;
  if (waiting < std::ssize(group)) {
    std::fprintf(stderr, "only some threads reached a %s\n", what);
    std::abort();
  }
  for (Fiber& fiber : group) fiber.state = State::kReady;
  return true;
}

}  // namespace

void run_block(int index, const std::function<void()>& thread) {
  static bool backwards = false;
  backwards = !backwards;
  work = &thread;
  running_block = index;
  for (Fiber& fiber : fibers) fiber.shuffles = 0;
  do {
    for (int turn = 0; turn < kThreads; turn += kWarp) {
      const int first = backwards ? kThreads - kWarp - turn : turn;
      do {
        for (int lane = 0; lane < kWarp; ++lane)
          resume(first + (backwards ? kWarp - 1 - lane : lane));
      } while (release(std::span(fibers).subspan(first, kWarp), State::kAtShuffle, "shuffle"));
    }
  } while (release(fibers, State::kAtBarrier, "barrier"));
}

}  // namespace trainer::simulator

namespace trainer::gpu {

int thread_index() { return simulator::running_thread; }
int block_index() { return simulator::running_block; }
void sync_block() { simulator::pause_as(simulator::State::kAtBarrier); }

double shuffle_xor(double value, int lanes) {
  const int own = thread_index();
  const int turn = simulator::fibers[own].shuffles++ % 2;
  simulator::fibers[own].offered[turn] = value;
  simulator::pause_as(simulator::State::kAtShuffle);
  return simulator::fibers[own ^ lanes].offered[turn];
}

}  // namespace trainer::gpu
