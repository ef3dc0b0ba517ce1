#include "config/keys.h"
#include "media/decode.h"
#include "resolve/resolve.h"
#include "runtime/loaders.h"
#include "support/comparison.h"
#include "support/experiment.h"
#include "train/learner.h"

namespace trainer::test {
namespace {

Words on_maps_of(const fs::path& teacher) {
  return {"distill.teacher_checkpoint=" + teacher.string(), "distill.kd_alpha=0.5",
          "distill.kd_temperature=1", "distill.teacher_feature_weight=0.5",
          "distill.teacher_step=2"};
}

struct Pairing {
  std::array<std::string, 2> roles;
  std::array<int, 2> sizes;
  bool plain;
  double clip;
};

TEST(MapLoss, AndItsGradientsAreZenNass) {
  const TinyExperiment experiment(1, 1);
  for (int i = 0; const auto& file : fs::recursive_directory_iterator(experiment / "data/train")) {
    if (file.is_regular_file()) save_image(file, noise_image({96, 96}, i++));
  }
  ask_oracle("distilling.save_models", {{"folder", experiment.folder()}});
  const std::map<std::string, std::string> names{{"student", "resnet18"},
                                                 {"teacher", "efficientnet_b0"}};
  for (const auto& [roles, sizes, plain, clip] :
       {Pairing{{"student", "teacher"}, {64, 96}, true, 0},
        {{"teacher", "student"}, {96, 64}, false, 4}}) {
    SCOPED_TRACE(roles[0]);
    const Words keys = on_maps_of(experiment / (roles[1] + ".pth")) +
                       Words{"model.name=" + names.at(roles[0]),
                             "distill.kd_model_name=" + names.at(roles[1]),
                             fmt::format("augmentation.img_size={}", sizes[0]),
                             fmt::format("distill.teacher_input_image_size={}", sizes[1]),
                             fmt::format("distill.ts_proj_no_bn={}", plain),
                             fmt::format("distill.ts_proj_no_relu={}", plain),
                             fmt::format("distill.ts_clip={}", clip),
                             "augmentation.no_aug=true",
                             "loss.smoothing=0",
                             "data_loader.batch_size=6",
                             "solver.opt=momentum",
                             "solver.weight_decay=0"};
    const auto [specs, record, data, trained] =
        resolve(load_config(experiment.folder(), keys), {Request::Job::kTime});
    Runtime runtime(specs.compute, specs.model.input, {});
    Learner learner(specs.model, specs.task, specs.solver, runtime);
    Snapshot start = learner.capture({});
    start.state.config = to_json(record);
    start.state.model = Json::object();
    start.weights = load_snapshot(experiment / (roles[0] + ".pth")).weights;
    // Projections near zero would hide the maps' share in the student's gradients.
    at::manual_seed(0);
    for (auto& [name, tensor] : start.optimizer) {
      if (name.starts_with("distill.") && name.ends_with("weight")) tensor.normal_(0, 0.1);
      if (name.ends_with("bn.bias")) tensor.fill_(0.2);
    }
    learner.restore(start, "the test");
    std::string bytes;
    write_snapshot(start, [&](std::string_view part) { bytes += part; });
    write_text(experiment / "start.pth", bytes);

    Loader loader = training_loader(specs.loader, runtime, data.train);
    Loader::Stream stream = loader.stream(training_plans(6, {6}, 0, 0, 0));
    const at::Tensor outcome =
        learner.update([&] { return stream.next().value_or(HostBatch{}); }, {0, 0});
    const Answer zen =
        ask_oracle("distilling.loss_and_gradients", {{"folder", experiment.folder()},
                                                     {"projections", experiment / "start.pth"},
                                                     {"roles", roles},
                                                     {"sizes", sizes},
                                                     {"plain", plain},
                                                     {"clip", clip}});
    EXPECT_NEAR(2 * outcome[Learner::kLoss].item<double>() / zen["loss"].number(), 1, 1e-4);
    // After one update, the momentum is the gradient.
    const StateDict after = learner.capture({}).optimizer;
    const std::map<std::string, at::Tensor> state(after.begin(), after.end());
    for (const auto& [name, gradient] : zen["gradients"].tensors())
      EXPECT_TRUE(close(2 * state.at(name + ".momentum_buffer"), gradient, 2e-3, 1e-5)) << name;
  }
}

TEST(MapLoss, ResumesExactlyOnTwoRanksAndLeavesTheModelPlain) {
  const TinyExperiment teacher(2, 1);
  ASSERT_TRUE(ended(teacher.train({"solver.epochs=1"}), 0));
  const Words keys =
      on_maps_of(teacher / "snapshot/last.pth.tar") +
      Words{"distill.target_downsample_ratio=2", "distill.teacher_input_image_size=32",
            "model.model_ema=true", "augmentation.mixup=1", "--nproc=2"};
  const TinyExperiment whole;
  const TinyExperiment resumed;
  ASSERT_TRUE(ended(whole.train(keys), 0));
  ASSERT_TRUE(ended(resumed.train(keys + Words{"solver.epochs=1"}), 0));
  ASSERT_TRUE(ended(resumed.train(keys), 0));
  EXPECT_TRUE(same_run(whole, resumed));
  EXPECT_EQ(whole.snapshot().weights.size(), teacher.snapshot().weights.size());
  EXPECT_TRUE(ended(whole.train(keys + Words{"--restart", "distill.target_downsample_ratio=16"}), 2,
                    {"the student has 0 maps"}));
}

using MapLossOnAGpu = OnEachDevice;
INSTANTIATE_ON_A_GPU(MapLossOnAGpu);

TEST_P(MapLossOnAGpu, IsAsOnTheCpu) {
  const TinyExperiment teacher(2, 1);
  ASSERT_TRUE(ended(teacher.train({"solver.epochs=1"}), 0));
  JobPair job;
  EXPECT_TRUE(job.train_alike(
      on_maps_of(teacher / "snapshot/last.pth.tar") + Words{"distill.target_downsample_ratio=2",
                                                            "distill.teacher_input_image_size=32",
                                                            "distill.ts_proj_no_bn=true"},
      2e-2));
  EXPECT_THAT(job.log, HasSubstr(kRunsAsAGraph));
}

}  // namespace
}  // namespace trainer::test
