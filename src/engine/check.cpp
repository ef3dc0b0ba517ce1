#include "trainer/engine/check.h"

#include "engine/memory.h"
#include "trainer/core/system.h"
#include "trainer/core/text.h"
#include "trainer/data/grid.h"
#include "trainer/data/survey.h"
#include "trainer/engine/data_setup.h"
#include "trainer/engine/evaluator.h"
#include "trainer/engine/learner.h"
#include "trainer/engine/model_setup.h"
#include "trainer/engine/model_source.h"
#include "trainer/engine/options.h"
#include "trainer/report/findings.h"
#include "trainer/report/progress.h"

namespace trainer {
namespace {

using Print = std::function<void(const std::string&)>;

std::vector<FileFacts> survey_split(const Config& config, Runtime& runtime,
                                    const SampleList& samples, const char* title) {
  const int64_t count = std::ssize(samples.paths);
  const ImageSource images(samples, decode_options(config));
  // A video is judged by its validation clip.
  std::optional<Loader> clips;
  if (config.is_video()) clips.emplace(evaluation_loader(config, runtime, samples));
  ThreadPool pool(usable_cores());
  ProgressBar bar(title, count, /*enabled=*/true);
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

void print_classes(const Splits& splits, const Print& print) {
  constexpr size_t kShown = 10;
  const ClassNames& classes = splits.train.classes;
  const std::vector<int64_t> train = class_sizes(splits.train.samples, classes.size());
  const std::vector<int64_t> val = class_sizes(splits.val, classes.size());
  std::vector<size_t> order(classes.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater{}, [&](size_t i) { return train[i]; });
  print(fmt::format("{:>8}{:>8}  class", "train", "val"));
  for (size_t i = 0; i < order.size(); ++i) {
    if (i < kShown || i + kShown >= order.size()) {
      print(fmt::format("{:>8}{:>8}  {}", train[order[i]], val[order[i]], classes[order[i]]));
    } else if (i == kShown) {
      print(fmt::format("{:>16}  {} more", "...", order.size() - 2 * kShown));
    }
  }
  const double imbalance = static_cast<double>(train[order.front()]) /
                           static_cast<double>(std::max<int64_t>(train[order.back()], 1));
  print(fmt::format("Imbalance: the largest class is {:.1f} times the smallest{}", imbalance,
                    imbalance >= 10 ? "; data_loader.class_balanced evens that out" : ""));
  for (const auto& [sizes, split] : {std::pair{&train, "training"}, {&val, "validation"}}) {
    if (const auto empty = std::ranges::count(*sizes, 0))
      print(fmt::format("Classes without {} samples: {}", split, empty));
  }
}

// `files` are those of training, and then those of validation.
Findings find_faults(const Splits& splits, std::span<const FileFacts> files) {
  const int64_t in_train = std::ssize(splits.train.samples.paths);
  const auto describe = [&](int64_t i) {
    const SampleList& list = i < in_train ? splits.train.samples : splits.val;
    const int64_t index = i < in_train ? i : i - in_train;
    return FoundFile{list.name(index), i < in_train ? "train" : "val",
                     splits.train.classes[list.labels[index]], files[i].failure};
  };
  Findings findings;
  for (int64_t i = 0; i < std::ssize(files); ++i) {
    if (!files[i].failure.empty()) findings.unreadable.push_back({describe(i)});
  }
  for (const std::vector<int64_t>& indices : find_duplicates(files)) {
    FileGroup group;
    std::ranges::transform(indices, std::back_inserter(group), describe);
    const auto differ_in = [&](std::string FoundFile::* field) {
      return std::ranges::count(group, group[0].*field, field) < std::ssize(group);
    };
    findings.duplicates.push_back(group);
    if (differ_in(&FoundFile::label)) findings.conflicts.push_back(group);
    if (differ_in(&FoundFile::split)) findings.leaks.push_back(group);
  }
  return findings;
}

// The first runs pick kernels and fault memory in.
double seconds_for(at::Device device, const std::function<void()>& work) {
  const int runs = device.is_cpu() ? 1 : 5;
  for (int i = 0; i < runs; ++i) work();
  synchronize(device);
  const Stopwatch clock;
  for (int i = 0; i < 2 * runs; ++i) work();
  synchronize(device);
  return clock.seconds() / (2 * runs);
}

bool updates_fit(const Config& config, const Runtime& runtime, const ClassNames& classes,
                 Loader& train) {
  try {
    Learner learner(config, runtime, classes);
    Loader::Stream stream =
        train.stream(endless_plans(train.dataset().size(), config.data_loader.batch_size, 0));
    for (int i = 0; i < 2; ++i)
      learner.update([&] { return stream.next().value_or(HostBatch{}); }, {});
    return true;
  } catch (const std::exception& error) {
    if (!is_out_of_memory(error)) throw;
    return false;
  }
}

void require_batch_to_fit(const Config& config, const Runtime& runtime, const ClassNames& classes,
                          Loader& train) {
  if (updates_fit(config, runtime, classes, train)) return;
  for (auto smaller = with_smaller_batch(config); smaller; smaller = with_smaller_batch(*smaller)) {
    if (updates_fit(*smaller, runtime, classes, train))
      throw Error("{}. {} fits, and keeps the size of an update", too_large(config),
                  batch_keys(*smaller));
  }
  throw Error("{}, nor does any smaller one. {}", too_large(config), kOtherRemedies);
}

void try_steps(const Config& config, const Runtime& runtime, const ClassNames& classes,
               Loader& train, Loader& val, const Print& print) {
  const int64_t samples = train.dataset().size();
  const BatchLayout layout = checked_layout(config, runtime.group, samples);
  // On a CPU, the system ends a process that takes too much, and a trial would only cost time.
  if (!runtime.device.is_cpu()) require_batch_to_fit(config, runtime, classes, train);
  Learner learner(config, runtime, classes);
  if (const fs::path file = initial_weights_file(config); !file.empty())
    copy_state(initial_weights(config, file, learner.model()), learner.model().state_dict(),
               file.string());

  Loader::Stream stream =
      train.stream(endless_plans(samples, layout.batch_size, static_cast<int64_t>(config.seed)));
  const auto next_batch = [&] { return stream.next().value_or(HostBatch{}); };
  save_image(config.folder / "check-batch.jpg", image_grid(runtime.upload(next_batch()).images));
  print(fmt::format("An augmented batch: {}", config.folder / "check-batch.jpg"));

  const double update = seconds_for(runtime.device, [&] {
    explaining_memory(config, [&] { return learner.update(next_batch, {}); });
  });
  learner.finish_epoch();
  const int64_t batch = std::min(evaluation_batch(config, val.dataset()), val.dataset().size());
  Loader::Stream scored = val.stream(endless_plans(val.dataset().size(), batch, 0));
  const double evaluation = seconds_for(runtime.device, [&] {
    if (const auto loaded = scored.next(); loaded && loaded->size() > 0)
      infer(learner.model(), runtime.upload(*loaded, runtime.input_dtype), runtime);
  });
  const int64_t updates = layout.updates_left(samples, 0);
  const double epoch = update * static_cast<double>(updates) +
                       evaluation * static_cast<double>(val.dataset().size()) /
                           static_cast<double>(batch) * (learner.has_ema() ? 2 : 1);
  const double epochs = schedule(config, layout.global_batch(), updates).total_epochs();
  print(fmt::format("Time in one process: about {} for an epoch, and {} for all {}",
                    format_duration(epoch), format_duration(epoch * epochs), epochs));
  print(fmt::format("Memory on {}: about {:.1f} GiB, besides any cache", runtime.device.str(),
                    static_cast<double>(peak_memory_bytes(runtime.device)) / (1 << 30)));
}

}  // namespace

void check_experiment(Config config, const Print& print) {
  for (const Split split : {Split::kTrain, Split::kVal}) require_split(config, split);
  complete_config(config);
  config.data_loader.cache = CacheKind::kUnset;
  const Splits splits = index_splits(config);
  Runtime runtime(config, Launch{});
  print_classes(splits, print);

  std::vector<FileFacts> files =
      survey_split(config, runtime, splits.train.samples, "decoding train");
  std::ranges::move(survey_split(config, runtime, splits.val, "decoding val"),
                    std::back_inserter(files));
  if (const auto [least, median, most] = short_sides(files); !config.is_video()) {
    print(fmt::format("Short sides: {} to {} pixels, with a median of {}; the model takes {}",
                      least, most, median, input_size(config).height));
  }
  const Findings findings = find_faults(splits, files);
  report_findings(findings, config.folder / "check.csv", print);

  settle_num_classes(config, splits.train.classes);
  settle_class_weights(config, splits.train.samples);
  Loader train = training_loader(config, runtime, splits.train.samples);
  Loader val = evaluation_loader(config, runtime, splits.val);
  const auto bad_in_val = std::ranges::count(findings.unreadable, "val",
                                             [](const FileGroup& group) { return group[0].split; });
  train.check_unreadable(std::ssize(findings.unreadable) - bad_in_val);
  val.check_unreadable(bad_in_val);
  if (bad_in_val == val.dataset().size())
    throw InputError("none of the validation samples is readable");
  try_steps(config, runtime, splits.train.classes, train, val, print);
}

}  // namespace trainer
