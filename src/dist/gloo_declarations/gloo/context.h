#pragma once

#include <chrono>
#include <string>
#include <vector>

// conda-forge's LibTorch exports ProcessGroupGloo but lacks the Gloo headers that its header
// includes. These declarations let that header parse. Nothing of these types is ever created.

// NOLINTBEGIN(readability-identifier-naming): Gloo's names
namespace gloo {

class Context {
 public:
  void setTimeout(std::chrono::milliseconds timeout);
};

namespace transport {
class Device;
class UnboundBuffer {};
}  // namespace transport

namespace rendezvous {
class Store {
 public:
  virtual ~Store() = default;
  virtual void set(const std::string& key, const std::vector<char>& value) = 0;
  virtual std::vector<char> get(const std::string& key) = 0;
  virtual void wait(const std::vector<std::string>& keys) = 0;
  virtual void wait(const std::vector<std::string>& keys,
                    const std::chrono::milliseconds& timeout) = 0;
};
}  // namespace rendezvous

}  // namespace gloo
// NOLINTEND(readability-identifier-naming)
