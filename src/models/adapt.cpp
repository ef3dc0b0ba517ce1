#include "trainer/models/adapt.h"

#include "trainer/core/error.h"
#include "trainer/core/text.h"

namespace trainer {
namespace {

using Tensors = std::map<std::string, at::Tensor>;

// Of wrappers around a model: DDP, torch.compile, Lightning, and self-supervised pre-training.
constexpr std::array<std::string_view, 5> kWrappers{"module.", "_orig_mod.", "model.", "backbone.",
                                                    "encoder."};

std::string without_wrappers(std::string name) {
  for (const std::string_view prefix : kWrappers) {
    if (name.starts_with(prefix)) return without_wrappers(name.substr(prefix.size()));
  }
  return name;
}

// Gathers the tensors that met one fate into one line.
class Changes {
 public:
  void add(const std::string& what, const std::string& name) { names_[what].push_back(name); }

  std::vector<std::string> lines() const {
    constexpr size_t kShown = 4;
    std::vector<std::string> lines;
    for (const auto& [what, names] : names_) {
      const std::span shown(names.data(), std::min(names.size(), kShown));
      lines.push_back(fmt::format(
          "{}: {}{}", what, fmt::join(shown, ", "),
          names.size() > kShown ? fmt::format(" and {} more", names.size() - kShown) : ""));
    }
    return lines;
  }

 private:
  std::map<std::string, std::vector<std::string>> names_;
};

class Adapter {
 public:
  Adapter(const Classifier& model, const AdaptOptions& options)
      : model_(model),
        options_(options),
        heads_(model.heads()),
        state_(copy_to_host(model.state_dict())),
        own_(state_.begin(), state_.end()) {}

  Adapted run(const StateDict& source) {
    for (const auto& [name, tensor] : source) take(name, tensor);
    if (taken_.empty() && !options_.prefix.empty())
      throw InputError("no tensor's name starts with '{}'", options_.prefix);
    const auto first_conv = std::ranges::find_if(state_, [](const auto& entry) {
      return entry.first.ends_with("weight") && entry.second.dim() >= 4;
    });
    if (first_conv != state_.end()) fit_channels(first_conv->first, first_conv->second);
    fit_head();
    for (const auto& [name, tensor] : state_) fit(name, tensor);
    return {{taken_.begin(), taken_.end()}, changes_.lines()};
  }

 private:
  void take(const std::string& written, const at::Tensor& tensor) {
    const std::string& prefix = options_.prefix;
    const std::string whole = written.starts_with(prefix) ? written : without_wrappers(written);
    if (!whole.starts_with(prefix))
      return changes_.add("left out, for lack of the prefix", written);
    const std::string name = own_name(whole.substr(prefix.size()));
    if (own_.contains(name)) {
      if (taken_.contains(name))
        throw InputError("two tensors stand for {}; choose with finetune.model_prefix", name);
      if (name != written) changes_.add("renamed", written + " to " + name);
    } else if (may_drop(name)) {
      return changes_.add("left out", written);
    }
    taken_[name] = tensor;
  }

  std::string own_name(const std::string& written) const {
    if (own_.contains(written)) return written;
    std::string name = without_wrappers(written);
    for (const auto& [theirs, ours] : model_.conventions().renamed) {
      const size_t at = name.find(theirs);
      if (own_.contains(name) || at == std::string::npos) continue;
      const std::string renamed = std::string(name).replace(at, theirs.size(), ours);
      if (own_.contains(renamed)) name = renamed;
    }
    return name;
  }

  bool may_drop(const std::string& name) const {
    return matches(name, "*.aux_bn") || matches_any(name, model_.conventions().obsolete) ||
           matches_any(name, options_.allow_unexpected);
  }

  // As in timm: grey takes the sum of the colours' filters, and colours share grey's.
  void fit_channels(const std::string& name, const at::Tensor& own) {
    const auto found = taken_.find(name);
    if (found == taken_.end() || found->second.dim() != own.dim()) return;
    at::Tensor& filters = found->second;
    const int64_t channels = filters.size(1);
    if (channels * own.size(1) != 3) return;
    filters = channels == 3 ? filters.to(at::kFloat).sum(1, /*keepdim=*/true)
                            : at::cat({filters, filters, filters}, 1).to(at::kFloat) / 3;
    changes_.add(fmt::format("converted from {} to {} input channels", channels, own.size(1)),
                 name);
  }

  void fit_head() {
    std::vector<std::string> names;
    bool fits = !options_.reset_head;
    for (const auto& [name, own] : state_) {
      if (!matches_any(name, heads_)) continue;
      names.push_back(name);
      if (!options_.label_map.empty()) remap(name, own);
      fits = fits && taken_.contains(name) && taken_[name].sizes() == own.sizes();
    }
    if (fits || !options_.head_may_differ || !options_.label_map.empty()) return;
    for (const std::string& name : names) {
      taken_[name] = own_.at(name);
      changes_.add(fmt::format("new, for {} classes", own_.at(name).size(0)), name);
    }
  }

  void remap(const std::string& name, const at::Tensor& own) {
    const std::vector<int64_t>& map = options_.label_map;
    if (!taken_.contains(name) || own.dim() > 2 || taken_[name].dim() != own.dim())
      throw InputError("finetune.label_map needs a linear head, with {} in the file", name);
    if (std::ssize(map) != own.size(0))
      throw InputError("finetune.label_map has {} entries, but the model has {} classes",
                       map.size(), own.size(0));
    at::Tensor& rows = taken_[name];
    const auto [lowest, highest] = std::ranges::minmax(map);
    if (lowest < 0 || highest >= rows.size(0)) {
      throw InputError(
          "finetune.label_map names the class {}, but the file has the classes 0 to {}",
          lowest < 0 ? lowest : highest, rows.size(0) - 1);
    }
    changes_.add(fmt::format("remapped from {} to {} classes", rows.size(0), map.size()), name);
    rows = rows.index_select(0, at::tensor(map));
  }

  void fit(const std::string& name, const at::Tensor& own) {
    if (const auto found = taken_.find(name); found != taken_.end()) {
      const at::Tensor resized =
          model_.resize_positions(name, found->second, options_.trained_size);
      if (!resized.is_same(found->second)) changes_.add("resized for the input", name);
      found->second = resized;
    } else if (const size_t split = name.find("aux_bn."); split != std::string::npos) {
      const auto main = taken_.find(name.substr(0, split) + name.substr(name.rfind('.') + 1));
      if (main == taken_.end()) return;
      taken_[name] = main->second;
      changes_.add("copied from the main BatchNorm", name);
    } else if (matches_any(name, options_.allow_missing) ||
               (options_.head_may_differ && matches_any(name, model_.conventions().optional))) {
      taken_[name] = own;
      changes_.add("not in the file, and so new", name);
    }
  }

  const Classifier& model_;
  const AdaptOptions& options_;
  std::vector<std::string> heads_;
  StateDict state_;
  Tensors own_;
  Tensors taken_;
  Changes changes_;
};

}  // namespace

Adapted adapt_weights(const StateDict& source, const Classifier& model,
                      const AdaptOptions& options) {
  const at::NoGradGuard no_grad;
  return Adapter(model, options).run(source);
}

}  // namespace trainer
