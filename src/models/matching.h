#pragma once

#include <map>

#include "models/adapt.h"

namespace trainer {

/// Groups tensor names by what was done to them, into one log line for each kind of change.
class Changes {
 public:
  void add(const std::string& what, const std::string& name) { names_[what].push_back(name); }
  std::vector<std::string> lines() const;

 private:
  std::map<std::string, std::vector<std::string>> names_;
};

using NamedTensors = std::map<std::string, at::Tensor>;

/// Gives a file's tensors the model's names, by their structure: it finds the wrapper under which
/// the model's tensors lie, and the head by its shape and place. What plays no part is left out.
/// Any other unmatched tensor keeps its name, for copy_state() to report. Throws InputError.
NamedTensors match_tensors(const StateDict& source, const Classifier& model,
                           const AdaptOptions& options, Changes& changes);

}  // namespace trainer
