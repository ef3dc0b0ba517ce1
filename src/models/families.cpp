#include "models/families.h"

#include "trainer/models/layers/drop.h"
#include "trainer/models/layers/functions.h"

namespace trainer {

BatchNorm& append_conv_norm(Sequential& model, const std::string& name, int64_t inputs,
                            int64_t outputs, const ConvOptions& options, Activation activation) {
  auto& pair = model.append_as<Sequential>(name);
  pair.append_as<Conv2d>("conv", inputs, outputs, options);
  return pair.append_as<BatchNorm>("bn", outputs, activation);
}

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
