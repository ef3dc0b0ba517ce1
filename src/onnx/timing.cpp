#include "core/system.h"
#include "onnx/session.h"

namespace trainer::onnx {

double Session::milliseconds(const at::Tensor& input) const {
  constexpr size_t kMostRuns = 25;
  run(input);
  std::vector<double> times;
  for (const Stopwatch all; times.size() < 3 || (times.size() < kMostRuns && all.seconds() < 1);) {
    const Stopwatch clock;
    run(input);
    times.push_back(1000 * clock.seconds());
  }
  std::ranges::sort(times);
  return times[times.size() / 2];
}

}  // namespace trainer::onnx
