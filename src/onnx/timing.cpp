#include "core/system.h"
#include "onnx/session.h"

namespace trainer::onnx {
namespace {

// The median of at least three measurements, and of more for up to a second, after one to warm up.
double median_of(const std::function<double()>& measure) {
  constexpr size_t kMostRuns = 25;
  measure();
  std::vector<double> values;
  for (const Stopwatch all; values.size() < 3 || (values.size() < kMostRuns && all.seconds() < 1);)
    values.push_back(measure());
  std::ranges::sort(values);
  return values[values.size() / 2];
}

double seconds_of(const Session& session, const at::Tensor& input) {
  const Stopwatch clock;
  session.run(input);
  return clock.seconds();
}

}  // namespace

double Session::milliseconds(const at::Tensor& input) const {
  return 1000 * median_of([&] { return seconds_of(*this, input); });
}

double Session::speed_over(const Session& other, const at::Tensor& input) const {
  return median_of([&] { return seconds_of(other, input) / seconds_of(*this, input); });
}

}  // namespace trainer::onnx
