#include "tools/check/check.h"

#include <numeric>

#include "core/outputs.h"
#include "core/system.h"
#include "dataset/label_rows.h"
#include "infer/look_alikes.h"
#include "loader/survey.h"
#include "report/findings.h"
#include "report/progress.h"
#include "resolve/resolve.h"
#include "runtime/loaders.h"
#include "tools/check/deep_check.h"
#include "tools/check/trial_run.h"

namespace trainer {
namespace {

std::vector<FileFacts> survey_split(const LoaderSpec& loading, Runtime& runtime,
                                    const CheckedSplit& split) {
  const int64_t count = std::ssize(split.samples.paths);
  const ImageSource images(split.samples, loading.decode);
  // A video is judged by its validation clip.
  std::optional<Loader> clips;
  if (loading.video) clips.emplace(evaluation_loader(loading, runtime, split.samples));
  ThreadPool pool(usable_cores());
  ProgressBar bar("decoding " + split.name, count, /*enabled=*/true);
  return survey(
      count,
      [&](int64_t i) {
        return examine_image(clips ? load_strip(clips->dataset(), i) : images.decode(i));
      },
      pool,
      [&](int64_t done) {
        if (bar.due()) bar.draw(done, "files");
      });
}

// How many samples have each class or tag.
std::vector<int64_t> count_classes(const SampleList& samples, size_t classes) {
  if (!samples.rows) return class_sizes(samples, classes);
  std::vector<int64_t> sizes;
  for (const ColumnStats& column : describe_columns(samples))
    sizes.push_back(column.known > 0 ? std::llround(column.mean * static_cast<double>(column.known))
                                     : 0);
  return sizes;
}

void print_classes(const std::vector<CheckedSplit>& splits, const ClassNames& classes,
                   const Print& print) {
  constexpr size_t kShown = 10;
  std::vector<std::vector<int64_t>> sizes;
  std::string heading;
  for (const CheckedSplit& split : splits) {
    sizes.push_back(count_classes(split.samples, classes.size()));
    heading += fmt::format("{:>8}", split.name);
  }
  const std::vector<int64_t>& train = sizes[0];
  std::vector<size_t> order(classes.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater{}, [&](size_t i) { return train[i]; });
  print(heading + "  class");
  for (size_t i = 0; i < order.size(); ++i) {
    if (i < kShown || i + kShown >= order.size()) {
      std::string line;
      for (const std::vector<int64_t>& column : sizes)
        line += fmt::format("{:>8}", column[order[i]]);
      print(line + "  " + classes[order[i]]);
    } else if (i == kShown) {
      print(fmt::format("{:>{}}  {} more", "...", heading.size(), order.size() - 2 * kShown));
    }
  }
  const double imbalance = static_cast<double>(train[order.front()]) /
                           static_cast<double>(std::max<int64_t>(train[order.back()], 1));
  print(fmt::format("Imbalance: the largest class is {:.1f} times the smallest{}", imbalance,
                    imbalance >= 10 ? "; data_loader.class_balanced evens that out" : ""));
  for (size_t i = 0; i < splits.size(); ++i) {
    if (const auto empty = std::ranges::count(sizes[i], 0))
      print(fmt::format("Classes without {} samples: {}", splits[i].title, empty));
  }
}

void print_targets(const std::vector<CheckedSplit>& splits, const ClassNames& targets,
                   const Print& print) {
  print(fmt::format("{:>6}{:>9}{:>12}{:>12}{:>12}{:>12}  target", "split", "known", "mean",
                    "deviation", "least", "most"));
  for (const CheckedSplit& split : splits) {
    for (size_t i = 0; const ColumnStats& column : describe_columns(split.samples)) {
      print(fmt::format("{:>6}{:>9}{:>12.5g}{:>12.5g}{:>12.5g}{:>12.5g}  {}", split.name,
                        column.known, column.mean, column.deviation, column.least, column.most,
                        targets[i++]));
    }
  }
}

// As training does, but without the probe's features, which would take as long as the run.
Resolved resolve_to_check(const Config& config) {
  Listing listing = list_for_training(config);
  const Divider divider(listing.where, listing.files, listing.earlier);
  const bool compares =
      listing.files.val.paths.empty() && divider.should_compare(kMaxComparedPictures);
  Division division = divider.divide(
      compares ? find_look_alikes(divider.samples(), listing.specs.loader.decode, {}, [] {})
               : std::vector<Evidence>{});
  std::ranges::fill(division.dropped, 0);  // so that they are listed as leaks
  return resolve(std::move(listing), division);
}

// `files` are those of all splits, in order.
Findings find_faults(const std::vector<CheckedSplit>& splits, const ClassNames& classes,
                     std::span<const FileFacts> files) {
  const auto describe = [&](int64_t i) {
    int64_t index = i;
    auto split = splits.begin();
    for (; index >= std::ssize(split->samples.paths); ++split)
      index -= std::ssize(split->samples.paths);
    return FoundFile{split->samples.name(index), split->name,
                     label_text(split->samples, classes, index), files[i].failure};
  };
  Findings findings;
  for (int64_t i = 0; i < std::ssize(files); ++i) {
    if (!files[i].failure.empty()) findings.unreadable.push_back({describe(i)});
  }
  std::vector<FileGroup> test_leaks;
  for (const std::vector<int64_t>& indices : find_duplicates(files)) {
    FileGroup group;
    std::ranges::transform(indices, std::back_inserter(group), describe);
    const auto in = [&](const char* split) {
      return std::ranges::count(group, split, &FoundFile::split) > 0;
    };
    findings.duplicates.push_back(group);
    if (std::ranges::count(group, group[0].label, &FoundFile::label) < std::ssize(group))
      findings.conflicts.push_back(group);
    if (in("train") && in("val")) findings.leaks.push_back(group);
    if (in("test") && (in("train") || in("val"))) test_leaks.push_back(group);
  }
  if (splits.back().name == "test") findings.test_leaks = std::move(test_leaks);
  return findings;
}

}  // namespace

void check_experiment(const Config& config, bool deep, const Print& print) {
  if (deep && config.is_video())
    throw InputError("--deep compares images, and this experiment is of videos");
  const Resolved resolved = resolve_to_check(config);
  const auto& [specs, record, data, trained] = resolved;
  LoaderSpec loading = specs.loader;
  loading.cache = CacheKind::kUnset;
  Runtime runtime(specs.compute, specs.model.input, Launch{});

  std::vector<CheckedSplit> splits{{"train", "training", data.train},
                                   {"val", "validation", data.val}};
  if (data.test && !data.test_is_val) splits.push_back({"test", "test", *data.test});
  const bool has_numbers = data.train.rows && data.train.rows->kind == LabelKind::kNumbers;
  (has_numbers ? print_targets : print_classes)(splits, specs.task.classes, print);

  std::vector<FileFacts> files;
  for (const CheckedSplit& split : splits)
    std::ranges::move(survey_split(loading, runtime, split), std::back_inserter(files));
  if (const auto [least, median, most] = short_sides(files); !loading.video) {
    print(fmt::format("Short sides: {} to {} pixels, with a median of {}; the model takes {}",
                      least, most, median, specs.model.input.size.height));
  }
  Findings findings = find_faults(splits, specs.task.classes, files);
  if (deep) findings.deep = run_deep_check(config, resolved, splits, files);
  report_findings(findings, result_file(specs.run.folder, "check.csv", specs.run.inputs), print);

  const auto unreadable_in = [&](const char* split) {
    return std::ranges::count(findings.unreadable, split,
                              [](const FileGroup& group) { return group[0].split; });
  };
  Loader train = training_loader(loading, runtime, data.train);
  Loader val = evaluation_loader(loading, runtime, data.val);
  train.check_unreadable(unreadable_in("train"));
  val.check_unreadable(unreadable_in("val"));
  if (unreadable_in("val") == val.dataset().size())
    throw InputError("none of the validation samples is readable");
  if (data.test && specs.run.needs_test)
    test_loader(loading, runtime, *data.test).check_unreadable(unreadable_in("test"));
  if (!loading.video) show_input(specs, runtime, val, files, print);
  if (specs.run.probe != Probe::kUnset) {
    Loader plain = evaluation_loader(loading, runtime, data.train);
    try_probe(specs, runtime, plain, std::ssize(files), print);
  }
  if (specs.run.probe != Probe::kOnly) try_steps(specs, runtime, train, val, print);
}

}  // namespace trainer
