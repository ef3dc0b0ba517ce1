#pragma once

#include <map>

#include "infer/predictor.h"
#include "resolve/resolve.h"

namespace trainer {

/// These files, with a folder standing for the files in it. Throws InputError.
SampleList list_files(const std::vector<std::string>& paths, const LoaderSpec& loading,
                      const Config& config);

/// What a model makes of one file.
struct FilePrediction {
  const std::string& path;
  /// The model's outputs, in the user's units.
  std::span<const double> outputs;
  /// Optional fields: "confidence", "unknown" and "flagged" from a calibration, and a "heatmap".
  Json more;
};

/// A run's model, which stays loaded between calls.
class FilePredictor {
 public:
  using Report = std::function<void(const FilePrediction&)>;

  /// Draws into `heat_maps`, unless that is empty. Throws InputError.
  FilePredictor(const Config& config, const WeightsChoice& choice, fs::path heat_maps);

  const Task& task() const { return predictor_.task(); }
  const LoaderSpec& loading() const { return loading_; }

  /// Reports on the readable files in order, and returns the others, each of which is logged.
  /// Unless `page` is empty, writes a page there on which some of them can be labelled.
  std::vector<Unreadable> predict(SampleList files, const Report& report,
                                  const fs::path& page = {});

 private:
  /// Names the map after its file, and replaces none that is there, as the folder may hold
  /// anything.
  fs::path save_heat_map(const fs::path& source, const Image& map);

  const Resolved resolved_;
  LoaderSpec loading_;
  Runtime runtime_;
  Predictor predictor_;
  fs::path heat_maps_;
  std::map<std::string, int> heat_map_names_;
};

}  // namespace trainer
