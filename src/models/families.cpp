#include "models/families.h"

#include "trainer/models/layers/conv.h"
#include "trainer/models/layers/drop.h"
#include "trainer/models/layers/functions.h"

namespace trainer {

int64_t append_pool(Sequential& model, int64_t channels, GlobalPool pool) {
  model.append_as<Lambda>("global_pool",
                          [pool](const at::Tensor& x) { return global_pool(x, pool); });
  return pooled_width(pool, channels);
}

void append_head(Sequential& model, const std::string& name, int64_t channels,
                 const ModelOptions& options) {
  model.append_as<Lambda>("flatten", flatten_pixel);
  model.append_as<Dropout>("drop", options.drop);
  model.append_as<Linear>(name, channels, options.num_classes);
}

}  // namespace trainer
