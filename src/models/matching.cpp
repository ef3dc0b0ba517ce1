#include "models/matching.h"

#include "core/error.h"
#include "core/text.h"
#include "models/transformers_names.h"

namespace trainer {
namespace {

// "a.b.weight" is in "a.b.", and that in "a.".
std::string holder_of(const std::string& name) {
  return name.substr(0, name.rfind('.', name.size() - 2) + 1);
}

class Matcher {
 public:
  Matcher(const Classifier& model, const AdaptOptions& options, Changes& changes)
      : model_(model), options_(options), changes_(changes) {
    for (const auto& [name, tensor] : model.state_dict()) {
      own_[name] = tensor;
      if (matches_any(name, model.heads())) head_.push_back(name);
    }
  }

  NamedTensors run(const StateDict& whole) && {
    const StateDict source = under_prefix(whole);
    wrapper_ = find_wrapper(source);
    for (const auto& [name, tensor] : source) {
      if (name.starts_with(wrapper_)) take(name, wrapper_, tensor);
    }
    if (!wrapper_.empty())
      changes_.add("the model's tensors lie under", '\'' + to_valid_utf8(wrapper_) + '\'');
    for (const auto& [name, tensor] : source) {
      if (!name.starts_with(wrapper_)) take_from_outside(name, tensor);
    }
    find_head();
    for (const auto& [name, tensor] : strangers_) match_unexpected(name, tensor);
    return std::move(taken_);
  }

 private:
  // The user's prefix may itself lie in a wrapper.
  StateDict under_prefix(const StateDict& source) {
    const std::string& prefix = options_.prefix;
    if (prefix.empty()) return source;
    const bool is_outermost = std::ranges::any_of(
        source, [&](const auto& entry) { return entry.first.starts_with(prefix); });
    StateDict kept;
    for (const auto& [name, tensor] : source) {
      const size_t at = ('.' + name).find('.' + prefix);
      if (at == std::string::npos || (is_outermost && at > 0)) {
        changes_.add("left out, for lack of the prefix", name);
      } else {
        kept.emplace_back(name.substr(at + prefix.size()), tensor);
      }
    }
    if (kept.empty()) throw InputError("no tensor's name starts with '{}'", prefix);
    return kept;
  }

  // The start of the names that leaves most of the model's tensors, with their shapes.
  std::string find_wrapper(const StateDict& source) const {
    std::map<std::string, size_t> votes;
    for (const auto& [name, tensor] : source) {
      if (matches_any(name, options_.allow_unexpected)) continue;
      for (size_t start = 0, depth = 0; depth < 16 && (start > 0 || depth == 0);
           start = name.find('.', start) + 1, ++depth) {
        const auto own = own_.find(name.substr(start));
        if (own != own_.end() && own->second.sizes() == tensor.sizes() &&
            !matches_any(own->first, model_.heads()))
          ++votes[name.substr(0, start)];
      }
    }
    const auto most = std::ranges::max_element(votes, {}, &decltype(votes)::value_type::second);
    if (most == votes.end() || 4 * most->second < own_.size()) return "";  // another model's file
    for (const auto& [other, count] : votes) {
      if (count < most->second || other == most->first) continue;
      throw InputError(
          "it has the model under both '{}' and '{}'; choose with finetune.model_prefix",
          to_valid_utf8(most->first), to_valid_utf8(other));
    }
    return most->first;
  }

  std::optional<std::string> own_name(const std::string& name) const {
    if (own_.contains(name)) return name;
    for (const auto& [theirs, ours] : model_.conventions().renamed) {
      const size_t at = name.find(theirs);
      if (at == std::string::npos) continue;
      std::string renamed = std::string(name).replace(at, theirs.size(), ours);
      if (own_.contains(renamed)) return renamed;
    }
    return std::nullopt;
  }

  bool may_drop(const std::string& name) const {
    return matches(name, "*.aux_bn") || matches_any(name, model_.conventions().obsolete) ||
           matches_any(name, options_.allow_unexpected);
  }

  void take(const std::string& written, const std::string& wrapper, const at::Tensor& tensor) {
    const std::string inner = written.substr(wrapper.size());
    if (const std::optional<std::string> name = own_name(inner)) {
      if (!taken_.emplace(*name, tensor).second)
        throw InputError("two tensors stand for {}; choose with finetune.model_prefix", *name);
      if (*name != inner || wrapper != wrapper_) changes_.add("renamed", written + " to " + *name);
    } else if (may_drop(inner) || may_drop(written)) {
      changes_.add("left out", written);
    } else {
      strangers_[written] = tensor;
    }
  }

  // A head or a last norm may stand beside the wrapper, as fc does beside backbone.
  void take_from_outside(const std::string& written, const at::Tensor& tensor) {
    std::string shared = wrapper_;
    while (!written.starts_with(shared)) shared = holder_of(shared);
    const std::optional<std::string> name = own_name(written.substr(shared.size()));
    if (name && taken_.contains(*name)) {
      strangers_[written] = tensor;
    } else {
      take(written, shared, tensor);
    }
  }

  // The features that a head of one linear layer takes; 0 for any other head.
  int64_t feature_width() const {
    const bool is_linear = head_.size() == 2 && own_.at(head_[0]).dim() == 2;
    return is_linear ? own_.at(head_[0]).size(1) : 0;
  }

  // The module of the file's model that an unmatched tensor is in, such as "fc." for fc.1.weight.
  std::string part_of(const std::string& name) const {
    std::string shared = wrapper_;
    while (!name.starts_with(shared)) shared = holder_of(shared);
    return name.substr(0, std::min(name.find('.', shared.size()), name.size() - 1) + 1);
  }

  bool takes_features(const at::Tensor& tensor) const {
    return tensor.dim() == 2 && tensor.size(1) == feature_width();
  }

  // The only layer that takes the features, if nothing else is in its part.
  void find_head() {
    if (feature_width() == 0 || taken_.contains(head_[0])) return;
    std::vector<std::string> layers;
    for (const auto& [name, tensor] : strangers_) {
      if (name.ends_with(".weight") && takes_features(tensor)) layers.push_back(holder_of(name));
    }
    if (layers.size() != 1) return;
    const std::string& layer = layers[0];
    if (std::ranges::any_of(strangers_, [&](const auto& entry) {
          return entry.first.starts_with(part_of(layer)) && entry.first != layer + "weight" &&
                 entry.first != layer + "bias";
        }))
      return;
    const at::Tensor weight = taken_[head_[0]] = strangers_.extract(layer + "weight").mapped();
    const auto bias = strangers_.extract(layer + "bias");
    taken_[head_[1]] = bias.empty() ? at::zeros({weight.size(0)}) : bias.mapped();
    changes_.add("the head, by its shape", layer + "weight");
  }

  void match_unexpected(const std::string& name, const at::Tensor& tensor) {
    const bool is_inside = name.starts_with(wrapper_);
    const bool lacks_head = !head_.empty() && !taken_.contains(head_[0]);
    const bool is_of_old_head =
        lacks_head && std::ranges::any_of(strangers_, [&](const auto& other) {
          return takes_features(other.second) && other.first.starts_with(part_of(name)) &&
                 std::ranges::none_of(taken_, [&](const auto& own) {
                   return (wrapper_ + own.first).starts_with(part_of(name));
                 });
        });
    // What is as wide as the features may stand between them and the head, as a neck does.
    const bool may_matter = tensor.dim() > 0 && tensor.size(-1) == feature_width();
    if (is_of_old_head && options_.head_may_differ) {
      changes_.add("left out, as a part of another head", name);
    } else if (!is_inside && (options_.head_may_differ || !may_matter)) {
      changes_.add("left out, as no part of the model", name);
    } else {
      taken_[is_inside ? name.substr(wrapper_.size()) : "(outside the model) " + name] = tensor;
    }
  }

  const Classifier& model_;
  const AdaptOptions& options_;
  Changes& changes_;
  NamedTensors own_;
  std::vector<std::string> head_;
  std::string wrapper_;
  NamedTensors taken_;
  NamedTensors strangers_;
};

}  // namespace

std::vector<std::string> Changes::lines() const {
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

NamedTensors match_tensors(const StateDict& source, const Classifier& model,
                           const AdaptOptions& options, Changes& changes) {
  if (!has_transformers_names(source) || has_transformers_names(model.state_dict()))
    return Matcher(model, options, changes).run(source);
  changes.add("renamed and joined", "Transformers' tensors to timm's");
  return Matcher(model, options, changes).run(from_transformers(source));
}

}  // namespace trainer
