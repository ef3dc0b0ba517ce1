#pragma once

#include "models/build.h"
#include "models/split_model.h"

namespace trainer {

/// A probe beside the model that was fine-tuned from it. The two share their frozen layers, which
/// run once, and the answer is a weighted mean of their outputs.
class ProbeBlend {
 public:
  /// A file names the probe's own tensors as the model's, after this.
  static constexpr std::string_view kPrefix = "probe.";

  /// The tensors that keep a probe, which `model` still is, apart from what training will change.
  static StateDict set_aside(const Classifier& model);
  /// Takes such tensors out of `weights`, and returns them.
  static StateDict take_from(StateDict& weights);
  /// Null if there are no `tensors`, or the model cannot be split before them. Throws InputError if
  /// they do not fit.
  static std::shared_ptr<ProbeBlend> of(Classifier& model, const StateDict& tensors,
                                        const ModelSpec& spec, const Placement& placement);

  ProbeBlend(SplitModel tuned, std::shared_ptr<Classifier> probe, StateDict tensors);

  Classifier& probe() const { return *probe_; }
  const SplitModel& tuned() const { return tuned_; }
  /// Takes the output of tuned().trunk(), and gives the logits. Call it without gradients.
  at::Tensor finish(const at::Tensor& trunk_output) const;
  /// The probe's own tensors and its share, on the host.
  StateDict stored() const;

  /// The probe's weight in the mean. At 0 it does not run.
  double share = 0;

 private:
  SplitModel tuned_;
  std::shared_ptr<Classifier> probe_;
  SplitModel probe_parts_;
  InferenceWeights packed_;
  StateDict tensors_;
};

/// The model's logits, blended with its probe's if it has one.
at::Tensor answer(Classifier& model, const at::Tensor& images);

}  // namespace trainer
