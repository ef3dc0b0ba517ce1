#pragma once

#include <ATen/core/ivalue.h>
#include <gmock/gmock.h>

#include <functional>

#include "core/error.h"
#include "core/files.h"
#include "core/json.h"
#include "core/random.h"
#include "trainer/device/state_dict.h"
#include "trainer/media/image.h"

namespace trainer::test {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

class TempDir {
 public:
  TempDir();
  TempDir(const TempDir&) = delete;
  TempDir& operator=(const TempDir&) = delete;
  ~TempDir();

  const fs::path& path() const { return path_; }
  fs::path operator/(const fs::path& name) const { return path_ / name; }

 private:
  fs::path path_;
};

std::string read_text(const fs::path& file);
/// Creates the folders above it. Writes in place, so hard links see the change.
void write_text(const fs::path& file, std::string_view text);
std::vector<std::string> names_in(const fs::path& folder);

/// The message of the InputError that `call` throws, or "no error".
std::string refusal(const std::function<void()>& call);

inline Rng test_rng(int64_t seed) { return {seed, Purpose::kDemo}; }
Image noise_image(Size size, int64_t seed);
/// uint8 [H, W, 3].
at::Tensor tensor_of(const Image& image);
Image image_of(const at::Tensor& pixels);
/// The largest difference of any value.
double distance(const at::Tensor& a, const at::Tensor& b);

/// Within `tolerance` times the largest expected magnitude, or within `floor`.
testing::AssertionResult close(const at::Tensor& actual, const at::Tensor& expected,
                               double tolerance, double floor = 0);
testing::AssertionResult close(const StateDict& actual, const StateDict& expected, double tolerance,
                               double floor = 0);
inline testing::AssertionResult identical(const StateDict& a, const StateDict& b) {
  return close(a, b, 0);
}

/// By the flags in /proc/cpuinfo.
bool processor_has(const std::string& flag);

/// The Python that has timm: $TRAINER_PYTHON, or python3.
std::string python();

/// What a function in tests/oracles returned.
class Answer {
 public:
  explicit Answer(c10::IValue value) : value_(std::move(value)) {}

  Answer operator[](const std::string& key) const { return Answer(value_.toGenericDict().at(key)); }
  std::vector<Answer> items() const;
  at::Tensor tensor() const { return value_.toTensor(); }
  StateDict tensors() const;
  double number() const { return value_.toScalar().toDouble(); }
  const std::string& text() const { return value_.toStringRef(); }
  bool is_none() const { return value_.isNone(); }

 private:
  c10::IValue value_;
};

/// Calls "module.function" of tests/oracles with these keyword arguments.
Answer ask_oracle(const std::string& function, const Json& arguments = Json::object());

/// A test that runs on the CPU and on CUDA, which it skips visibly where there is no GPU. The
/// simulator's test program runs it as on a GPU.
class OnEachDevice : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override;
  static at::Device device();
};

#define INSTANTIATE_ON_EACH_DEVICE(Suite)                           \
  INSTANTIATE_TEST_SUITE_P(, Suite, testing::Values("cpu", "cuda"), \
                           [](const auto& test) { return test.param; })
#define INSTANTIATE_ON_A_GPU(Suite)                          \
  INSTANTIATE_TEST_SUITE_P(, Suite, testing::Values("cuda"), \
                           [](const auto& test) { return test.param; })

}  // namespace trainer::test
