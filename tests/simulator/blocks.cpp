// Each thread of a block is a fiber. Threads of the system would be a thousand times slower, and
// would find a race only by luck.

#include "simulator/blocks.h"

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <span>

#include "ops/gpu/thread.h"

namespace trainer::simulator {
namespace {

using gpu::kThreads;
using gpu::kWarp;

enum class State : uint8_t { kReady, kAtShuffle, kAtBarrier, kDone };

struct Fiber {
  State state;
  /// Where its stack ends, while it is paused.
  void* place;
  /// Shuffles take turns between the two, so that a lane may offer its next before all have read.
  std::array<double, 2> offered;
  int shuffles;
};

std::array<Fiber, kThreads> fibers;
void* scheduler = nullptr;
int running_thread = 0;
int running_block = 0;
/// Threads take their turns forwards, or backwards if it is -1.
int direction = 1;
const std::function<void()>* work = nullptr;

constexpr int kSavedRegisters = 6;

// Each lane returns to where the last one called from, which the processor predicts. After a
// longjmp it does not, and that would take a quarter of a job's time.
[[gnu::naked]] void switch_stacks(void** /*from*/, void* /*to*/) {
  asm("push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15\n"
      "mov %rsp, (%rdi); mov %rsi, %rsp\n"
      "pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp; ret");
}

// The warp's next lane goes on, or after its last the scheduler.
void pause_as(State state) {
  Fiber& own = fibers[running_thread];
  own.state = state;
  const bool is_last = running_thread % kWarp == (direction > 0 ? kWarp - 1 : 0);
  running_thread += direction;
  switch_stacks(&own.place, is_last ? scheduler : fibers[running_thread].place);
}

void serve_blocks() {
  while (true) {
    (*work)();
    pause_as(State::kDone);
  }
}

// A stack from which switch_stacks() returns into serve_blocks(), aligned as after a call.
void* new_stack(int thread) {
  // Of different lengths, lest their tops compete for the same lines of the cache.
  const size_t words = (32 << 10) + 40 * static_cast<size_t>(thread);
  void** const entry = std::span(new void*[words], words).last(2).data();
  entry[0] = reinterpret_cast<void*>(&serve_blocks);
  entry[1] = nullptr;
  return static_cast<void*>(entry - kSavedRegisters);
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
  direction = -direction;
  work = &thread;
  running_block = index;
  for (int i = 0; i < kThreads; ++i) {
    fibers[i].shuffles = 0;
    if (fibers[i].place == nullptr) fibers[i].place = new_stack(i);
  }
  do {
    for (int turn = 0; turn < kThreads; turn += kWarp) {
      const int first = direction > 0 ? turn : kThreads - kWarp - turn;
      do {
        running_thread = direction > 0 ? first : first + kWarp - 1;
        switch_stacks(&scheduler, fibers[running_thread].place);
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
