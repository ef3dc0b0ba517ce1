#pragma once

#include <optional>

#include "core/files.h"
#include "core/scores.h"
#include "report/progress.h"

namespace trainer {

/// What a person sees of a run: a progress bar on a terminal, and plain lines elsewhere.
class TrainingLog {
 public:
  struct Options {
    int epochs = 0;
    int64_t updates_per_epoch = 0;
    bool show_bar = true;
    /// A score to show for each epoch, besides the headline ones.
    std::string metric{};
    size_t classes = SIZE_MAX;
  };

  class Epoch {
   public:
    Epoch(const TrainingLog& log, int epoch, int64_t updates);
    /// Call after each update, with the epoch's mean loss at log steps.
    void update(const Meters& meters, double lr, std::optional<double> loss);

   private:
    std::string details(const Meters& meters) const;

    const TrainingLog& log_;
    int epoch_;
    int64_t updates_;

    std::optional<double> loss_;
    ProgressBar bar_;
  };

  explicit TrainingLog(Options options) : options_(std::move(options)) {}

  void summarize(const EpochRecord& record, bool best);
  static void finish(const BestModel& best, const fs::path& folder);

 private:
  std::string title(int epoch) const;

  Options options_;
  double eval_seconds_ = 0;
};

}  // namespace trainer
