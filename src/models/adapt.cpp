#include "models/adapt.h"

#include "core/error.h"
#include "core/text.h"
#include "models/matching.h"

namespace trainer {
namespace {

class Adapter {
 public:
  Adapter(const Classifier& model, const AdaptOptions& options)
      : model_(model),
        options_(options),
        heads_(model.heads()),
        state_(copy_to_host(model.state_dict())),
        own_(state_.begin(), state_.end()) {}

  Adapted run(const StateDict& source) {
    taken_ = match_tensors(source, model_, options_, changes_);
    const auto first_conv = std::ranges::find_if(state_, [](const auto& entry) {
      return entry.first.ends_with("weight") && entry.second.dim() >= 4;
    });
    if (first_conv != state_.end()) fit_channels(first_conv->first, first_conv->second);
    fit_head();
    for (const auto& [name, tensor] : state_) fit(name, tensor);
    return {{taken_.begin(), taken_.end()}, changes_.lines()};
  }

 private:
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
    const bool follows_names = !options_.rows_by_name.empty();
    if ((fits && !follows_names) || !options_.head_may_differ || !options_.label_map.empty())
      return;
    const bool takes_rows =
        !options_.reset_head &&
        std::ranges::all_of(names, [&](const std::string& name) { return has_named_rows(name); });
    for (const std::string& name : names) {
      const at::Tensor fresh = fresh_head(own_.at(name));
      if (takes_rows) {
        take_rows(name, fresh);
      } else {
        taken_[name] = fresh;
        changes_.add(fmt::format("new, for {} classes", fresh.size(0)), name);
      }
    }
  }

  // Some families draw a head by its number of outputs, which is far too much for a few classes on
  // trained features. Such a head gets the size that nn.Linear gives it.
  at::Tensor fresh_head(const at::Tensor& own) const {
    if (own.dim() < 2 || !options_.rescales_new_head) return own;
    const double excess = own.square().mean().sqrt().item<double>() * std::sqrt(3 * own[0].numel());
    return excess > 2 ? own / excess : own;
  }

  bool has_named_rows(const std::string& name) const {
    const std::vector<int64_t>& rows = options_.rows_by_name;
    const at::Tensor& own = own_.at(name);
    const auto found = taken_.find(name);
    return !rows.empty() && std::ranges::max(rows) >= 0 && found != taken_.end() &&
           own.dim() <= 2 && found->second.dim() == own.dim() && own.size(0) == std::ssize(rows) &&
           found->second.size(0) > std::ranges::max(rows) &&
           found->second.sizes().slice(1) == own.sizes().slice(1);
  }

  void take_rows(const std::string& name, const at::Tensor& fresh) {
    const at::Tensor rows = at::tensor(options_.rows_by_name);
    const at::Tensor known = (rows >= 0).nonzero().squeeze(1);
    taken_[name] = fresh.index_copy(
        0, known, taken_[name].index_select(0, rows.index_select(0, known)).to(fresh.dtype()));
    changes_.add(fmt::format("{} classes taken by their names, and {} new", known.numel(),
                             rows.numel() - known.numel()),
                 name);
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
  NamedTensors own_;
  NamedTensors taken_;
  Changes changes_;
};

}  // namespace

Adapted adapt_weights(const StateDict& source, const Classifier& model,
                      const AdaptOptions& options) {
  const at::NoGradGuard no_grad;
  return Adapter(model, options).run(source);
}

}  // namespace trainer
