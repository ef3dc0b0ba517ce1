#include "optim/update_rule.h"

#include <map>

namespace trainer {

void Update::with_part(bool (*test)(const at::Tensor& weight), bool answer,
                       const std::function<void(Update&)>& use) const {
  Update part = *this;
  const std::array lists{&part.weights,  &part.gradients, &part.first,  &part.second,
                         &part.averages, &part.rows,      &part.columns};
  std::array<TensorVector, lists.size()> chosen;
  for (size_t list = 0; list < lists.size(); ++list) {
    const at::TensorList all = *lists[list];
    for (size_t i = 0; i < all.size(); ++i) {
      if (test(weights[i]) == answer && all[i].defined()) chosen[list].push_back(all[i]);
    }
    *lists[list] = chosen[list];
  }
  if (!part.weights.empty()) use(part);
}

std::vector<std::vector<size_t>> group_by_shape(at::TensorList tensors) {
  std::map<std::vector<int64_t>, std::vector<size_t>> by_shape;
  for (size_t i = 0; i < tensors.size(); ++i) by_shape[tensors[i].sizes().vec()].push_back(i);
  std::vector<std::vector<size_t>> groups;
  groups.reserve(by_shape.size());
  for (auto& [shape, positions] : by_shape) groups.push_back(std::move(positions));
  return groups;
}

TensorVector pick(at::TensorList tensors, const std::vector<size_t>& positions) {
  TensorVector picked;
  picked.reserve(positions.size());
  for (const size_t i : positions) picked.push_back(tensors[i]);
  return picked;
}

}  // namespace trainer
