#include "checkpoint/snapshot.h"
#include "config/config.h"
#include "core/random.h"
#include "dataset/labels.h"
#include "dataset/split/splitting.h"
#include "loader/sampler.h"
#include "support/paths.h"
#include "support/support.h"
#include "tools/init/demo.h"
#include "train/training.h"
#include "trainer/dist/launch.h"
#include "trainer/models/registry.h"

// The values of commit 5bb2344, which no later one may change. See README.md.

namespace trainer::test {
namespace {

void pin_draws(Json& pins) {
  for (int purpose = 1; purpose <= 9; ++purpose)
    pins["bits"].push_back(Rng(7, static_cast<Purpose>(purpose), {2, 300}).bits());
  Rng rng(-1, Purpose::kSample);
  pins["whole draws"] = {rng.between(-5, 90), rng.below(int64_t{1} << 40), rng.chance(0.5)};
  pins["permutation"] = rng.permutation(12);
  pins["real draws"] = {rng.uniform(-1, 2), rng.log_uniform(0.5, 2), rng.normal(1, 2),
                        rng.beta(0.2), rng.beta(3)};
  pins["dirichlet"] = rng.dirichlet(1, 3);
}

void pin_orders(Json& pins) {
  const auto pin = [&](const char* name, const Plans& plans) {
    while (const std::optional<BatchPlan> plan = plans()) {
      for (const int64_t index : plan->indices) pins[name].push_back(index);
    }
  };
  pin("order", training_plans(23, {4}, 3, 0, 0));
  pin("order of a rank, resumed", training_plans(50, {3, 1, 2, 2}, 3, 5, 12));
  pin("order with repeats", training_plans(23, {4}, 3, 1, 0, {.repeats = 3}));
  pin("balanced order",
      training_plans(9, {4}, 3, 1, 0, {.classes = {{0}, {1, 2, 3, 4, 5, 6}, {7, 8}}}));
  pin("evaluation order", evaluation_plans(11, {2, 1, 3}));
}

void pin_holdout(Json& pins) {
  SampleList samples;
  for (int i = 0; i < 60; ++i) {
    samples.labels.push_back(i < 2 ? 0 : 1 + i % 3);
    samples.paths.push_back(fmt::format("class {}/café_{}.jpg", samples.labels.back(), i));
  }
  pins["fingerprint"] = fingerprint(samples);
  pins["holdout"] = take_samples(samples, choose_holdout(samples, 0.2)).paths;
}

// The families that timm does not have, and so no oracle covers.
void pin_logits(Json& pins) {
  const at::NoGradGuard no_grad;
  const auto pin = [&](const std::string& name, ModelOptions options, at::IntArrayRef input) {
    options.num_classes = 8;
    options.input = {32, 32};
    const std::shared_ptr<Classifier> model =
        find_model(name.substr(0, name.find(' '))).build(options);
    Rng rng(1, Purpose::kWeights);
    const auto fill = [&](const at::Tensor& tensor, double low, double high) {
      std::generate_n(tensor.data_ptr<float>(), tensor.numel(),
                      [&] { return static_cast<float>(rng.uniform(low, high)); });
      return tensor;
    };
    for (const auto& [key, tensor] : model->state_dict()) {
      if (!tensor.is_floating_point()) continue;
      if (tensor.dim() > 1) {
        const double bound = std::sqrt(3.0 / static_cast<double>(tensor[0].numel()));
        fill(tensor, -bound, bound);
      } else if (key.ends_with("bias")) {
        fill(tensor, 0, 1);
      } else {
        fill(tensor, 0.8, 1.2);
      }
    }
    model->place(at::kCPU, at::MemoryFormat::ChannelsLast);
    // In training mode, as the running statistics would let the input fade away.
    const at::Tensor logits = model->forward(fill(at::empty(input), -2, 2))[0].contiguous();
    pins["logits of " + name] =
        std::vector(logits.data_ptr<float>(), logits.data_ptr<float>() + logits.numel());
  };
  for (const char* name :
       {"cotnet50", "cotnext50_2x48d", "se_cotnetd_50", "se_cotnetd_152", "efficientnet_b0_dq",
        "zennet_cifar10_model_size05M_res32", "zennet_imagenet1k_flops400M_SE_res224"}) {
    pin(name, {}, {4, 3, 64, 64});
  }
  pin("efficientnet_b0_dq with all options",
      {.nes = {.squeeze_excite = true,
               .grouped_gate = true,
               .sampling = true,
               .shortcut_coefficients = true,
               .head = FcCompress::kFactorized}},
      {4, 3, 64, 64});
  pin("videomae_micro_patch8_32", {.video = {.frames = 4}}, {1, 3, 4, 32, 32});
}

void pin_curves(Json& pins, const fs::path& run, const fs::path& scratch) {
  const auto pin = [&](const std::string& name, bool resumes,
                       const std::vector<std::string>& overrides) {
    const fs::path folder = scratch / name;
    draw_demo_data(folder / "data", 4, 2);
    fs::copy(run, folder, resumes ? fs::copy_options::recursive : fs::copy_options::none);
    train(load_config(folder, overrides), Launch{});
    for (const EpochRecord& record :
         load_snapshot(folder / "snapshot/last.pth.tar").state.history) {
      for (const double value :
           {record.train.mean_loss(), record.train.mean_grad_norm(), record.eval.loss})
        pins[name].push_back(value);
    }
  };
  pin("curve", false, {});
  pin("curve of sgd", false,
      {"solver.opt=sgd", "solver.grad_accum_steps=2", "data_loader.batch_size=4",
       "solver.clip_grad=0.5"});
  // With another seed, it differs from the first curve only after the stored update, if it resumes.
  pin("resumed curve", true, {"seed=6"});
}

bool agrees(const Json& found, const Json& expected) {
  if (!expected.is_array() || !expected[0].is_number_float()) return found == expected;
  const at::Tensor theirs = at::tensor(expected.get<std::vector<double>>());
  const at::Tensor ours = at::tensor(found.get<std::vector<double>>());
  return ours.sizes() == theirs.sizes() &&
         ours.allclose(theirs, 0, 1e-3 * theirs.abs().max().item<double>());
}

TEST(Pins, DrawsOrdersLogitsAndLossCurvesAreUnchanged) {
  const fs::path folder = fs::path(kSourceRoot) / "tests/released";
  const TempDir scratch;
  Json pins;
  pin_draws(pins);
  pin_orders(pins);
  pin_holdout(pins);
  pin_logits(pins);
  pin_curves(pins, folder / "run", scratch.path());
  const Json expected = Json::parse(read_text(folder / "pins.json"));
  ASSERT_EQ(pins.size(), expected.size());
  for (const auto& [name, value] : expected.items())
    EXPECT_TRUE(agrees(pins.at(name), value))
        << name << " was " << value << ", and is " << pins.at(name);
}

}  // namespace
}  // namespace trainer::test
