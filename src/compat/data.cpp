#include "setup/data_index.h"
#include "setup/loaders.h"
#include "setup/settle.h"
#include "setup/translate.h"
#include "trainer/compat/engine.h"

namespace trainer {

Media media_of(const Config& config) { return data_spec(config).table.media; }

std::optional<fs::path> find_split(const Config& config, Split split) {
  const DataSpec spec = data_spec(config);
  const std::optional<Source> source = Sources(spec).find(split);
  return source ? std::optional(source->path) : std::nullopt;
}

void require_split(const Config& config, Split split) {
  const DataSpec spec = data_spec(config);
  const Sources sources(spec);
  sources.require(sources.divides_training() ? Split::kTrain : split);
}

LabelledSamples index_samples(const Config& config, const fs::path& source, ClassNames classes) {
  return index_source(data_spec(config), {source}, std::move(classes));
}

Splits index_splits(const Config& config, ClassNames classes) {
  const DataSpec spec = data_spec(config);
  return index_splits(spec, Sources(spec), std::move(classes));
}

LabelledSamples index_split(const Config& config, Split split, ClassNames classes) {
  const DataSpec spec = data_spec(config);
  const Sources sources(spec);
  if (split == Split::kTest && !sources.find(split)) split = Split::kVal;
  return index_split(spec, sources, split, std::move(classes));
}

ClassNames mapped_classes(const Config& config) { return mapped_classes(data_spec(config)); }

void settle_num_classes(Config& config, const ClassNames& classes) {
  settle_outputs(config, classes);
}

void settle_class_weights(Config& config, const SampleList& train) {
  settle_loss_weights(config, train);
}

BatchLayout checked_layout(const Config& config, const Group& group, int64_t samples) {
  return checked_layout(solver_spec(config), group, samples);
}

Sampling sampling(const Config& config, const SampleList& train) {
  return sampling_of(loader_spec(config), train);
}

Loader training_loader(const Config& config, Runtime& runtime, SampleList images) {
  return training_loader(loader_spec(config), runtime, std::move(images));
}

Loader test_loader(const Config& config, Runtime& runtime, SampleList videos) {
  return test_loader(loader_spec(config), runtime, std::move(videos));
}

Loader evaluation_loader(const Config& config, Runtime& runtime, SampleList images) {
  return evaluation_loader(loader_spec(config), runtime, std::move(images));
}

}  // namespace trainer
