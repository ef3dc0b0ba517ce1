#pragma once

#include "infer/predictor.h"
#include "onnx/session.h"
#include "resolve/specs.h"

namespace trainer {

/// A model in ONNX Runtime, and how it is fed.
struct ExportedModel {
  onnx::Session session;
  /// Whether it takes pictures as they are decoded, rather than the model's input.
  bool takes_pictures;
  std::string logits = "logits";
};

struct Agreement {
  int64_t samples = 0;
  /// The samples with the same answer: the top class, all tags, or all numbers within a twentieth
  /// of their deviation.
  int64_t same = 0;
  /// The outputs' root mean square difference, as a share of their size.
  double distance = 0;
  /// For `unknown` and `flagged`, the samples with the same answer.
  std::map<std::string, int64_t> same_flags{};
  /// The run's eval_metric of the exported model and of the predictor; NaN without labels.
  double score = NAN;
  double expected_score = NAN;
};

/// Holds a predictor's answers for some samples, to compare an exported model's with.
class Proof {
 public:
  /// Without any `samples`, it takes a few inputs of noise, which are no pictures.
  Proof(const Specs& specs, const Predictor& predictor, Runtime& runtime, SampleList samples);

  /// The first sample, as such a model takes it.
  at::Tensor example(bool as_picture) const { return as_picture ? picture(0) : first_input_; }
  Agreement compare(const ExportedModel& model);

 private:
  at::Tensor picture(size_t row) const;
  /// Calls `use` with each readable sample, in order.
  void for_each_input(bool as_picture, const std::function<void(const at::Tensor&)>& use);
  /// Takes a regression's outputs from the user's units to deviations.
  at::Tensor standardised(const at::Tensor& outputs) const;
  at::Tensor same_answers(const at::Tensor& outputs) const;
  double score(const at::Tensor& outputs);

  const Specs& specs_;
  const Predictor& predictor_;
  Runtime& runtime_;
  ImageSource pictures_;
  std::optional<Loader> loader_;
  std::vector<int64_t> readable_;
  at::Tensor noise_;
  at::Tensor first_input_;
  /// What predict answers, by the names of the graph's outputs.
  onnx::Session::Outputs expected_;
};

}  // namespace trainer
