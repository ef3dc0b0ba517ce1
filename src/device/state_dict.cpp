#include "trainer/device/state_dict.h"

#include <map>

#include "core/error.h"
#include "core/files.h"

namespace trainer {
namespace {

std::string list_some(std::string_view title, const std::vector<std::string>& items) {
  constexpr size_t kShown = 4;
  if (items.empty()) return "";
  const auto end = items.begin() + static_cast<ptrdiff_t>(std::min(items.size(), kShown));
  return fmt::format("\n  {} {}: {}{}", items.size(), title, fmt::join(items.begin(), end, ", "),
                     items.size() > kShown ? ", ..." : "");
}

}  // namespace

StateDict copy_to_host(const StateDict& state) {
  StateDict copy;
  for (const auto& [name, tensor] : state) {
    copy.emplace_back(name, at::empty(tensor.sizes(), tensor.scalar_type()).copy_(tensor.detach()));
  }
  return copy;
}

void copy_state(const StateDict& source, const StateDict& target, std::string_view origin) {
  std::map<std::string, at::Tensor> unused(source.begin(), source.end());
  std::vector<std::pair<at::Tensor, at::Tensor>> copies;
  std::vector<std::string> missing;
  std::vector<std::string> misshapen;
  for (const auto& [name, tensor] : target) {
    const auto found = unused.extract(name);
    if (found.empty()) {
      // PyTorch also lets this counter be absent: older weights don't have it.
      if (!name.ends_with("num_batches_tracked")) missing.push_back(name);
    } else if (found.mapped().sizes() != tensor.sizes()) {
      misshapen.push_back(fmt::format("{} is {} but should be {}", name,
                                      found.mapped().sizes().vec(), tensor.sizes().vec()));
    } else {
      copies.emplace_back(tensor, found.mapped());
    }
  }
  std::vector<std::string> unexpected;
  unexpected.reserve(unused.size());
  for (const auto& entry : unused) unexpected.push_back(entry.first);
  const std::string problems = list_some("missing", missing) + list_some("unexpected", unexpected) +
                               list_some("of another shape", misshapen);
  if (!problems.empty()) {
    throw InputError(
        "the tensors in {} do not fit; check model.name, model.gp and the number of "
        "classes:{}",
        origin, problems);
  }
  for (const auto& [to, from] : copies) to.detach().copy_(from);
}

uint32_t checksum_of(const StateDict& state) {
  uint32_t sum = 0;
  for (const auto& entry : state) {
    const at::Tensor values = entry.second.detach().cpu().contiguous();
    sum = checksum({static_cast<const char*>(values.const_data_ptr()), values.nbytes()}, sum);
  }
  return sum;
}

}  // namespace trainer
