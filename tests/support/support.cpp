#include "support/support.h"

#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <cstdlib>
#include <fstream>

#include "checkpoint/pth.h"
#include "core/system.h"
#include "core/text.h"
#include "device/device.h"
#include "support/paths.h"
#include "support/process.h"

namespace trainer::test {

TempDir::TempDir() {
  std::string pattern = fs::canonical(fs::temp_directory_path()) / "trainer-test-XXXXXX";
  if (mkdtemp(pattern.data()) == nullptr) throw Error("cannot create {}", pattern);
  path_ = pattern;
}

TempDir::~TempDir() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

std::string read_text(const fs::path& file) { return read_file(file, SIZE_MAX); }

void write_text(const fs::path& file, std::string_view text) {
  fs::create_directories(file.parent_path());
  std::ofstream(file, std::ios::binary) << text;
}

std::vector<std::string> names_in(const fs::path& folder) {
  std::vector<std::string> names;
  for (const auto& entry : fs::directory_iterator(folder)) names.push_back(entry.path().filename());
  std::ranges::sort(names, natural_less);
  return names;
}

std::string refusal(const std::function<void()>& call) {
  try {
    call();
  } catch (const InputError& error) {
    return error.what();
  }
  return "no error";
}

Image noise_image(Size size, int64_t seed) {
  Rng rng = test_rng(seed);
  Image image(size);
  for (uint8_t& value : image.bytes()) value = rng.below(256);
  return image;
}

at::Tensor tensor_of(const Image& image) {
  return at::tensor(at::ArrayRef(image.bytes().data(), image.bytes().size()))
      .view({image.height(), image.width(), 3});
}

Image image_of(const at::Tensor& pixels) {
  Image image({static_cast<int>(pixels.size(1)), static_cast<int>(pixels.size(0))});
  at::from_blob(image.bytes().data(), pixels.sizes(), at::kByte).copy_(pixels);
  return image;
}

double distance(const at::Tensor& a, const at::Tensor& b) {
  if (a.sizes() != b.sizes()) return INFINITY;
  return (a.detach().cpu().to(at::kDouble) - b.detach().cpu().to(at::kDouble))
      .abs()
      .max()
      .item<double>();
}

testing::AssertionResult close(const at::Tensor& actual, const at::Tensor& expected,
                               double tolerance, double floor) {
  const double allowed = std::max(tolerance * expected.abs().max().item<double>(), floor);
  const double found = distance(actual, expected);
  return testing::AssertionResult(found <= allowed)
         << "differs by " << found << "; allowed is " << allowed;
}

testing::AssertionResult close(const StateDict& actual, const StateDict& expected, double tolerance,
                               double floor) {
  if (actual.size() != expected.size() || actual.empty()) {
    return testing::AssertionFailure() << actual.size() << " tensors against " << expected.size();
  }
  for (size_t i = 0; i < actual.size(); ++i) {
    if (actual[i].first != expected[i].first)
      return testing::AssertionFailure() << actual[i].first << " is not " << expected[i].first;
    if (auto result = close(actual[i].second, expected[i].second, tolerance, floor); !result)
      return result << " in " << actual[i].first;
  }
  return testing::AssertionSuccess();
}

bool processor_has(const std::string& flag) {
  std::ifstream facts("/proc/cpuinfo");
  return std::find(std::istream_iterator<std::string>(facts), {}, flag) !=
         std::istream_iterator<std::string>();
}

std::string python() { return environment_variable("TRAINER_PYTHON").value_or("python3"); }

std::vector<Answer> Answer::items() const {
  std::vector<Answer> answers;
  for (const c10::IValue& item : value_.toListRef()) answers.emplace_back(item);
  if (answers.empty()) throw Error("the oracle gave an empty list, so nothing would be tested");
  return answers;
}

StateDict Answer::tensors() const {
  StateDict state;
  for (const auto& entry : value_.toGenericDict())
    state.emplace_back(entry.key().toStringRef(), entry.value().toTensor());
  return state;
}

namespace {

// Importing timm takes longer than most answers, so the scripts keep one Python for all tests.
fs::path oracle_socket() {
  if (const auto shared = environment_variable("TRAINER_ORACLE")) return *shared;
  static const TempDir folder;
  static Process own({python(), "-B", fs::path(kSourceRoot) / "tests/oracles", folder / "socket"});
  own.await("oracle: listening");
  return folder / "socket";
}

std::string oracle_reply(const std::string& question) {
  sockaddr_un address{.sun_family = AF_UNIX, .sun_path = {}};
  oracle_socket().string().copy(address.sun_path, sizeof address.sun_path - 1);
  const Descriptor oracle(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  if (connect(oracle.get(), reinterpret_cast<sockaddr*>(&address), sizeof address) != 0 ||
      write(oracle.get(), question.data(), question.size()) != std::ssize(question))
    throw Error("no oracle listens on {}", address.sun_path);
  shutdown(oracle.get(), SHUT_WR);
  std::string reply(1 << 20, '\0');
  reply.resize(std::max<ssize_t>(recv(oracle.get(), reply.data(), reply.size(), MSG_WAITALL), 0));
  return reply;
}

}  // namespace

Answer ask_oracle(const std::string& function, const Json& arguments) {
  const TempDir folder;
  const std::string reply = oracle_reply(Json{function, arguments, folder / "answer.pth"}.dump());
  if (!reply.ends_with("answered")) throw Error("the oracle {} failed:\n{}", function, reply);
  return Answer(read_pth(MappedFile(folder / "answer.pth").bytes()));
}

at::Device OnEachDevice::device() { return select_device(GetParam(), 0); }

void OnEachDevice::SetUp() {
  if (GetParam() == "cpu") return;
  if (select_device("auto", 0).is_cpu()) GTEST_SKIP() << "no GPU";
  prepare_device(select_device("cuda", 0), {.tf32 = false});
}

}  // namespace trainer::test
