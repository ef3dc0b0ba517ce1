#include "support/process.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <fstream>
#include <thread>

#include "core/system.h"
#include "core/text.h"

namespace trainer::test {
namespace {

void pause_briefly() { std::this_thread::sleep_for(std::chrono::milliseconds(2)); }

int occurrences(const std::string& whole, const std::string& part) {
  int count = 0;
  for (size_t at = 0; (at = whole.find(part, at)) != std::string::npos; ++at) ++count;
  return count;
}

}  // namespace

testing::AssertionResult ended(const Outcome& outcome, int code, const Words& texts) {
  if (outcome.code != code)
    return testing::AssertionFailure() << "exit code " << outcome.code << ":\n" << outcome.err;
  for (const std::string& text : texts) {
    if (occurrences(outcome.err, text) == 0)
      return testing::AssertionFailure() << "no '" << text << "' in:\n" << outcome.err;
  }
  return testing::AssertionSuccess();
}

testing::AssertionResult succeeded_without(const Outcome& outcome, const std::string& text) {
  if (occurrences(outcome.err, text) == 0) return ended(outcome, 0);
  return testing::AssertionFailure() << "'" << text << "' is in:\n" << outcome.err;
}

Process::Process(const Words& command) {
  Words words = Words{"env"} + command;
  std::vector<char*> argv;
  for (std::string& word : words) argv.push_back(word.data());
  argv.push_back(nullptr);
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_addopen(&files, STDOUT_FILENO, (output_ / "out").c_str(),
                                   O_WRONLY | O_CREAT, 0600);
  posix_spawn_file_actions_addopen(&files, STDERR_FILENO, (output_ / "err").c_str(),
                                   O_WRONLY | O_CREAT, 0600);
  const int error = posix_spawnp(&pid_, "env", &files, nullptr, argv.data(), environ);
  posix_spawn_file_actions_destroy(&files);
  if (error != 0) throw Error("cannot start {}", command.at(0));
}

Process::~Process() {  // NOLINT(bugprone-exception-escape)
  if (!running()) return;
  for (const pid_t child : children()) kill(child, SIGKILL);
  kill(pid_, SIGKILL);
  waitpid(pid_, nullptr, 0);
}

std::vector<pid_t> Process::children() const {
  std::vector<pid_t> found;
  for (const std::string& name : names_in("/proc")) {
    std::string status;
    std::getline(std::ifstream("/proc/" + name + "/stat"), status);
    // "pid (name) state parent ..."
    const auto fields = split(std::string_view(status).substr(status.rfind(')') + 1), ' ');
    const auto pid = parse_number<pid_t>(name);
    if (pid && fields.size() > 2 && parse_number<pid_t>(fields[2]) == pid_) found.push_back(*pid);
  }
  return found;
}

void Process::signal(int number) const { kill(pid_, number); }

void Process::await(const std::string& text, int times) {
  for (const Stopwatch waited;; pause_briefly()) {
    const bool hopeless = !running() || waited.seconds() > 300;
    const std::string err = read_text(output_ / "err");
    if (occurrences(err, text) >= times) return;
    if (hopeless) throw Error("'{}' did not appear {} times in:\n{}", text, times, err);
  }
}

Outcome Process::wait(double seconds) {
  for (const Stopwatch waited; running(); pause_briefly()) {
    if (waited.seconds() > seconds)
      throw Error("still running after {} s:\n{}", seconds, read_text(output_ / "err"));
  }
  const int status = status_.value_or(0);
  return {WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status), read_text(output_ / "out"),
          read_text(output_ / "err")};
}

bool Process::running() {
  if (int status = 0; !status_ && waitpid(pid_, &status, WNOHANG) == pid_) status_ = status;
  return !status_;
}

int free_port() {
  const Descriptor probe(socket(AF_INET, SOCK_STREAM, 0));
  sockaddr_in address{};
  address.sin_family = AF_INET;
  address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  socklen_t length = sizeof(address);
  if (bind(probe.get(), reinterpret_cast<sockaddr*>(&address), length) != 0)
    throw Error("no free port");
  getsockname(probe.get(), reinterpret_cast<sockaddr*>(&address), &length);
  return ntohs(address.sin_port);
}

}  // namespace trainer::test
