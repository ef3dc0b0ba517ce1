#pragma once

#include "loader/dataset.h"
#include "report/pages.h"
#include "task/task.h"

namespace trainer {

/// The first `count` of these rows in the order to label them. Each in turn is the one that adds
/// most to how well the chosen ones resemble all, of which each counts by its doubt (uncertainty
/// herding, by Bae, Oliveira and Sutherland).
std::vector<int64_t> labelling_order(const at::Tensor& doubts, const at::Tensor& features,
                                     int64_t count);

/// Gathers the unlabelled samples that a model is least sure of, in bounded memory.
class LabellingQueue {
 public:
  explicit LabellingQueue(const Task& task) : task_(task) {}

  /// Takes [N, K] outputs in the user's units, and features, which may be undefined.
  void add(std::span<const int64_t> samples, const at::Tensor& outputs, const at::Tensor& features);
  void write_page(const fs::path& file, const Dataset& dataset, const Labelling& labelling);

 private:
  struct Candidate {
    int64_t sample;
    double doubt;
    /// Decides among equal doubts, whatever the files' order.
    uint64_t lot;
    std::string label;
    at::Tensor features;
  };

  void keep_most_doubtful();

  const Task& task_;
  std::vector<Candidate> candidates_;
  int64_t seen_ = 0;
};

}  // namespace trainer
