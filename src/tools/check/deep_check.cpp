#include "tools/check/deep_check.h"

#include <spdlog/spdlog.h>

#include <numeric>

#include "config/keys.h"
#include "core/disjoint_sets.h"
#include "core/outputs.h"
#include "core/system.h"
#include "core/text.h"
#include "dataset/label_rows.h"
#include "infer/feature_cache.h"
#include "infer/neighbours.h"
#include "loader/collate.h"
#include "media/likeness.h"
#include "report/progress.h"
#include "resolve/translate.h"
#include "runtime/loaders.h"
#include "tools/init/plan.h"
#include "train/head_fit.h"

namespace trainer {
namespace {

constexpr int64_t kNeighbours = 8;
// Features only name the pairs whose pixels are worth comparing: the nearest, and any as near as
// this.
constexpr int64_t kComparedNeighbours = 3;
constexpr double kLeastCosineOfCopies = 0.8;
constexpr double kLeastLikeness = 0.8;

// The config with the default probe in the place of its model.
Config with_default_probe(const Config& config) {
  Config probing = config;
  for (const Key& key : all_keys()) {
    if (matches_any(key.name, {"model", "BN", "augmentation", "finetune", "distill"}))
      probing.origins.erase(key.name);
  }
  probing.model = {.name = kSmallDino.name, .pretrained = true};
  probing.bn = {};
  probing.augmentation = {};
  probing.finetune = {.probe = Probe::kOnly};
  probing.distill = {};
  probing.loss = {};
  probing.origins.erase("loss.smoothing");
  return probing;
}

// A head that misses over a third of a class cannot see it, and so is no judge of its labels.
std::set<int64_t> unrecognised_classes(const at::Tensor& logits, const at::Tensor& labels) {
  constexpr int64_t kLeastMisses = 5;
  const at::Tensor sizes = labels.bincount();
  const at::Tensor misses =
      labels.masked_select(logits.argmax(1) != labels).bincount({}, sizes.numel());
  const at::Tensor found = ((misses >= kLeastMisses) & (3 * misses > sizes)).nonzero();
  return {found.const_data_ptr<int64_t>(), found.const_data_ptr<int64_t>() + found.numel()};
}

// The readable samples of all splits, as the rows of one table.
class DeepCheck {
 public:
  DeepCheck(const Specs& specs, const std::vector<CheckedSplit>& splits,
            std::span<const FileFacts> files)
      : specs_(specs), splits_(splits), runtime_(specs.compute, specs.model.input, Launch{}) {
    const auto model = load_initial_backbone(specs.model, runtime_.placement());
    LoaderSpec loading = specs.loader;
    loading.cache = CacheKind::kUnset;
    loading.max_unreadable = 1;
    const FeatureCache kept(specs, Backbone(*model), {runtime_, loading, specs.run.metric});
    for (size_t split = 0; split < splits.size(); ++split) {
      Loader& loader =
          loaders_.emplace_back(evaluation_loader(loading, runtime_, splits[split].samples));
      images_.emplace_back(splits[split].samples, loading.decode);
      const Features own = kept.of(loader, splits[split].title).value_or(Features{});
      features_.file = own.file;
      features_.plain_width = own.plain_width;
      features_.ids.insert(features_.ids.end(), own.ids.begin(), own.ids.end());
      for (const int64_t sample : own.samples) rows_.push_back({split, sample, &files[sample]});
      files = files.subspan(loader.dataset().size());
    }
    all_.resize(rows_.size());
    std::iota(all_.begin(), all_.end(), 0);
    copies_ = DisjointSets(rows_.size());
  }

  DeepFindings run() {
    DeepFindings findings;
    if (rows_.size() < 2) return findings;
    at::Tensor directions = features_.read_plain(all_);
    directions /= directions.norm(2, 1, /*keepdim=*/true).clamp_min(1e-12);
    const Neighbours neighbours = nearest_neighbours(std::exchange(directions, {}), kNeighbours);
    findings.near_duplicates = find_copies(neighbours);
    const std::map<int64_t, double> outliers = find_outliers(neighbours);
    for (const auto& [row, cosine] : outliers)
      findings.outliers.push_back(
          {describe(row, fmt::format("unlike all other images: a cosine of {:.2f} with the nearest",
                                     cosine))});
    for (const SuspectLabel& suspect : find_suspect_labels()) {
      if (!outliers.contains(suspect.row))
        findings.suspect_labels.push_back({describe(suspect.row, suspect.reason, suspect.likely)});
    }
    for (const int64_t label : unrecognised_)
      findings.unrecognised_classes.push_back(specs_.task.classes[label]);
    return findings;
  }

  Image as_judged(int64_t row) const {
    return first_view(loaders_[rows_[row].split].dataset(), rows_[row].sample);
  }

 private:
  Image picture(int64_t row) const { return images_[rows_[row].split].decode(rows_[row].sample); }

  struct Row {
    size_t split;
    int64_t sample;
    const FileFacts* facts;
  };

  FoundFile describe(int64_t row, std::string reason, std::string likely = {}) const {
    const CheckedSplit& split = splits_[rows_[row].split];
    const int64_t sample = rows_[row].sample;
    return {split.samples.name(sample),
            split.name,
            label_text(split.samples, specs_.task.classes, sample),
            std::move(reason),
            std::move(likely),
            row};
  }

  int64_t original_of(int64_t row) const { return copies_.root(static_cast<int32_t>(row)); }

  static std::vector<std::pair<int64_t, int64_t>> candidates_among(const Neighbours& neighbours) {
    const auto cosines = neighbours.cosines.accessor<float, 2>();
    const auto indices = neighbours.indices.accessor<int64_t, 2>();
    std::set<std::pair<int64_t, int64_t>> pairs;
    for (int64_t row = 0; row < cosines.size(0); ++row) {
      for (int64_t i = 0; i < kComparedNeighbours && indices[row][i] >= 0; ++i) {
        if (i == 0 || cosines[row][i] >= kLeastCosineOfCopies)
          pairs.insert(std::minmax(row, indices[row][i]));
      }
    }
    return {pairs.begin(), pairs.end()};
  }

  std::vector<FileGroup> find_copies(const Neighbours& neighbours) {
    const std::vector<std::pair<int64_t, int64_t>> pairs = candidates_among(neighbours);
    std::vector<double> scores(pairs.size());
    ThreadPool pool(usable_cores());
    ProgressBar bar("comparing", std::ssize(pairs), /*enabled=*/true);
    const auto compare = [&](int64_t i) {
      const auto [first, second] = pairs[i];
      scores[i] = rows_[first].facts->digest == rows_[second].facts->digest
                      ? 1
                      : likeness(Thumbnail(picture(first)), Thumbnail(picture(second)));
      return FileFacts{};
    };
    survey(std::ssize(pairs), compare, pool, [&](int64_t done) {
      if (bar.due()) bar.draw(done, "pairs");
    });
    std::map<int64_t, double> best;
    for (size_t i = 0; i < pairs.size(); ++i) {
      if (scores[i] < kLeastLikeness) continue;
      for (const int64_t row : {pairs[i].first, pairs[i].second})
        best[row] = std::max(best[row], scores[i]);
      copies_.join(static_cast<int32_t>(pairs[i].first), static_cast<int32_t>(pairs[i].second));
    }
    std::map<int64_t, std::vector<int64_t>> sets;
    for (const auto& entry : best) sets[original_of(entry.first)].push_back(entry.first);
    std::vector<FileGroup> groups;
    for (auto& [original, members] : sets) {
      const auto digest = [&](int64_t row) { return rows_[row].facts->digest; };
      if (std::ranges::count(members, digest(members[0]), digest) == std::ssize(members))
        continue;  // plain duplicates
      std::ranges::stable_sort(members, std::greater{},
                               [&](int64_t row) { return rows_[row].facts->size.area(); });
      FileGroup& group = groups.emplace_back();
      for (const int64_t row : members) {
        const auto [width, height] = rows_[row].facts->size;
        group.push_back(describe(
            row, fmt::format("{}x{}, with a likeness of {:.2f}", width, height, best[row])));
      }
    }
    return groups;
  }

  // An outlier has an unusually low mean cosine with its nearest neighbours, copies aside.
  std::map<int64_t, double> find_outliers(const Neighbours& neighbours) {
    constexpr int kFew = 3;
    const auto cosines = neighbours.cosines.accessor<float, 2>();
    const auto indices = neighbours.indices.accessor<int64_t, 2>();
    std::vector<double> closeness;
    for (const int64_t row : all_) {
      std::vector<double> nearest;
      for (int64_t i = 0; i < kNeighbours && indices[row][i] >= 0 && nearest.size() < kFew; ++i) {
        if (original_of(indices[row][i]) != original_of(row)) nearest.push_back(cosines[row][i]);
      }
      closeness.push_back(nearest.empty() ? 1
                                          : std::reduce(nearest.begin(), nearest.end()) /
                                                static_cast<double>(nearest.size()));
    }
    const at::Tensor values = at::tensor(closeness);
    const auto usual = values.median().item<double>();
    const auto spread = (values - usual).abs().median().item<double>();
    // Far out of the spread, and either half as close as usual or three times as distant.
    const double bar = usual - std::max(5 * spread, std::min(usual / 2, 8 * (1 - usual)));
    std::map<int64_t, double> outliers;
    for (const int64_t row : all_) {
      if (closeness[row] < bar) outliers[row] = closeness[row];
    }
    return outliers;
  }

  at::Tensor targets_at(std::span<const int64_t> rows) const {
    std::vector<at::Tensor> targets;
    for (const int64_t row : rows) {
      const Dataset& dataset = loaders_[rows_[row].split].dataset();
      targets.push_back(
          targets_of(dataset, std::array{dataset.label(rows_[row].sample)}, at::kCPU));
    }
    return at::cat(targets);
  }

  // Copies share a fold, and so do the members of a group.
  std::vector<int> folds() const {
    DisjointSets related = copies_;
    std::map<std::string_view, int32_t> firsts;
    for (int32_t row = 0; row < std::ssize(rows_); ++row) {
      const std::vector<std::string>& groups = splits_[rows_[row].split].samples.groups;
      if (!groups.empty())
        related.join(firsts.try_emplace(groups[rows_[row].sample], row).first->second, row);
    }
    std::map<int32_t, int> numbers;
    std::vector<int> folds(rows_.size());
    for (int32_t row = 0; row < std::ssize(rows_); ++row)
      folds[row] =
          numbers.try_emplace(related.root(row), numbers.size() % HeadFit::kFolds).first->second;
    return folds;
  }

  // Lists the most doubtful labels first, each judged by a head that saw neither it nor its copies.
  std::vector<SuspectLabel> find_suspect_labels() {
    Examples examples{[&](std::span<const int64_t> rows) { return features_.read_plain(rows); },
                      [&](std::span<const int64_t> rows) { return targets_at(rows); },
                      {}};
    examples.folds = folds();
    const std::shared_ptr<const Task> task = probe_task(specs_, runtime_.device);
    const HeadFit fit(std::move(examples), *task, specs_.model.options.num_classes, runtime_.device,
                      [](std::string_view) {});
    std::vector<SuspectLabel> suspect_labels;
    // Equal parts, since an error is judged against the others in its part.
    const int64_t parts = std::ssize(all_) / HeadFit::kMaxValidated + 1;
    for (int64_t part = 0; fit.validated() && part < parts; ++part) {
      const int64_t begin = std::ssize(all_) * part / parts;
      const auto rows =
          std::span(all_).subspan(begin, std::ssize(all_) * (part + 1) / parts - begin);
      const at::Tensor outputs = fit.held_out(rows);
      const at::Tensor targets = targets_at(rows);
      const std::set<int64_t> unseen =
          targets.dim() == 1 ? unrecognised_classes(outputs, targets) : std::set<int64_t>{};
      unrecognised_.insert(unseen.begin(), unseen.end());
      for (SuspectLabel& suspect : task->suspect_labels(outputs, targets)) {
        if (!unseen.empty() && unseen.contains(targets[suspect.row].item<int64_t>())) continue;
        suspect.row += begin;
        suspect_labels.push_back(std::move(suspect));
      }
    }
    std::ranges::stable_sort(suspect_labels, std::greater{}, &SuspectLabel::weight);
    return suspect_labels;
  }

  const Specs& specs_;
  const std::vector<CheckedSplit>& splits_;
  Runtime runtime_;
  std::deque<Loader> loaders_;
  std::deque<ImageSource> images_;
  Features features_;
  std::vector<Row> rows_;
  /// The numbers of all rows.
  std::vector<int64_t> all_;
  DisjointSets copies_{0};
  std::set<int64_t> unrecognised_;
};

}  // namespace

DeepFindings run_deep_check(const Config& config, const Resolved& resolved,
                            const std::vector<CheckedSplit>& splits,
                            std::span<const FileFacts> files) {
  std::optional<Resolved> own;
  if (resolved.specs.run.probe == Probe::kUnset) {
    spdlog::info(
        "The features are those of {}; with finetune.probe=only, they are those of the config's "
        "model",
        kSmallDino.name);
    own.emplace(resolve(with_default_probe(config), {Request::Job::kTrain}));
  }
  DeepCheck look(own ? own->specs : resolved.specs, splits, files);
  DeepFindings findings = look.run();
  write_findings_page(result_file(resolved.specs.run.folder, "check.html"), findings,
                      labelling_of(config, resolved.specs.task.classes),
                      [&](int64_t row) { return look.as_judged(row); });
  return findings;
}

}  // namespace trainer
