#include "checkpoint/safetensors.h"
#include "checkpoint/shard_index.h"
#include "models/backbone.h"
#include "resolve/resolve.h"
#include "runtime/loaders.h"
#include "support/experiment.h"
#include "support/labelled.h"
#include "support/paths.h"

// Folders as Transformers saves them, against what it computes.

namespace trainer::test {
namespace {

class Transformers : public testing::Test {
 protected:
  Answer save(const std::string& kind, Json changes = Json::object()) const {
    fs::remove_all(model_);
    changes.update({{"folder", model_}, {"kind", kind}});
    return ask_oracle("hugging_face.save", changes);
  }

  trainer::Resolved open(const Words& overrides = {}) const {
    return resolve(parse_config("device: cpu", root_.path(), overrides),
                   {.job = Request::Job::kPredict, .weights = {model_, {}}});
  }

  at::Tensor predicted(const fs::path& weights) const {
    const Outcome outcome =
        run({kExecutable, "predict", "--logits", "--checkpoint", weights, "device=cpu", photo_});
    EXPECT_TRUE(ended(outcome, 0));
    return at::tensor(Json::parse(outcome.out)["logits"].get<std::vector<float>>()).unsqueeze(0);
  }

  const TempDir root_;
  const fs::path model_ = root_ / "model";
  const std::string photo_ = model_ / "photo.jpg";
};

TEST_F(Transformers, EachArchitectureGivesItsLogitsFeaturesAndLabelsFromJpegBytes) {
  for (const std::string kind :
       {"ViTForImageClassification", "ViTModel", "DeiTForImageClassification",
        "DeiTForImageClassificationWithTeacher", "Dinov2Model", "Dinov2ForImageClassification",
        "Dinov2WithRegistersForImageClassification", "CLIPModel", "CLIPVisionModel",
        "CLIPForImageClassification", "SiglipModel", "SiglipVisionModel",
        "SiglipForImageClassification", "ResNetForImageClassification", "ResNetModel",
        "ConvNextForImageClassification", "ConvNextV2Model"}) {
    SCOPED_TRACE(kind);
    const Answer theirs =
        save(kind, kind == "ResNetModel" ? Json{{"layer_type", "basic"}} : Json::object());
    const auto [specs, config, data, trained] = open();
    Runtime runtime(specs.compute, specs.model.input, Launch{});
    Loader loader = test_loader(specs.loader, runtime, {"", {photo_}, {0}});
    const at::Tensor images =
        runtime.upload(loader.stream(evaluation_plans(1, {})).next().value_or(HostBatch{})).images;
    if (!theirs["features"].is_none()) {
      const auto model = load_backbone(specs.model, trained.weights, runtime.placement());
      EXPECT_TRUE(
          close(Backbone(*model).run(images).pre_logits, theirs["features"].tensor(), 2e-5));
    }
    if (theirs["logits"].is_none()) continue;
    EXPECT_TRUE(
        close(load_trained(specs.model, specs.task, trained, runtime.placement())->forward(images),
              theirs["logits"].tensor(), 2e-5));
    if (kind != "CLIPModel") {
      EXPECT_THAT(specs.task.classes, ElementsAre("cat", "dog", "eel"));
    }
  }
}

TEST_F(Transformers, VideoMaeGivesItsLogitsWithEitherPool) {
  for (const bool averages : {true, false}) {
    const Answer theirs = save("VideoMAEForVideoClassification", {{"use_mean_pooling", averages}});
    const auto [specs, config, data, trained] = open({"video.num_frames=4"});
    const Runtime runtime(specs.compute, specs.model.input, Launch{});
    EXPECT_TRUE(close(load_trained(specs.model, specs.task, trained, runtime.placement())
                          ->forward(theirs["clips"].tensor()),
                      theirs["logits"].tensor(), 2e-5));
  }
}

TEST_F(Transformers, ThePreprocessingComesFromTheFileThatTransformersPrefers) {
  for (const bool is_video : {false, true}) {
    save(is_video ? "VideoMAEForVideoClassification" : "ViTForImageClassification");
    for (const Words& nested :
         {Words{}, {"image_processor"}, {"image_processor", "video_processor"}}) {
      const Answer means =
          ask_oracle("hugging_face.save_processors", {{"folder", model_}, {"nested", nested}});
      const InputSpec input =
          open(is_video ? Words{"video.num_frames=4"} : Words{}).specs.model.input;
      // The ViT's own file does not normalise.
      EXPECT_NEAR(input.mean.at(0),
                  !is_video && nested.empty() ? 0 : means[is_video ? "videos" : "images"].number(),
                  1e-9);
    }
  }
  write_text(model_ / "processor_config.json", "{");
  EXPECT_THAT(refusal([&] { open({"video.num_frames=4"}); }),
              HasSubstr("the preprocessing beside it"));
}

TEST_F(Transformers, NullMeansAbsent) {
  const Answer theirs = save("CLIPForImageClassification");
  const auto add_nulls = [&](const char* file, const Words& pointers) {
    Json json = read_json(model_ / file);
    for (const std::string& pointer : pointers) json[Json::json_pointer(pointer)] = nullptr;
    write_text(model_ / file, json.dump());
  };
  add_nulls("preprocessor_config.json",
            {"/do_center_crop", "/do_resize", "/do_rescale", "/do_normalize", "/rescale_factor",
             "/resample", "/image_mean", "/image_std", "/size/height", "/feature_extractor_type"});
  add_nulls("config.json", {"/vision_config/num_channels", "/vision_config/qkv_bias"});
  EXPECT_TRUE(close(predicted(model_), theirs["logits"].tensor(), 2e-5));
}

TEST_F(Transformers, ExportsOpenInTimmWhereItComputesTheSameAndAlwaysInTrainer) {
  const fs::path out = root_ / "out";
  const Words command{kExecutable, "export", "--checkpoint", model_, "--out", out};
  for (const std::string kind : {"SiglipForImageClassification", "DeiTForImageClassification"}) {
    const Answer theirs = save(kind, {{"layer_norm_eps", 1e-6}});
    ASSERT_TRUE(ended(run(command), 0, {"timm.create_model"}));
    const Answer timm =
        ask_oracle("files.open_exports", {{"folders", {out}}, {"image", photo_}}).items()[0];
    EXPECT_TRUE(close(timm["logits"].tensor().unsqueeze(0), theirs["logits"].tensor(), 2e-5))
        << kind;
    EXPECT_EQ(timm["labels"].text(), "cat dog eel");
  }
  for (const auto& [kind, warning] :
       {std::pair{"ViTForImageClassification", "timm has no argument for norm_eps=0.01"},
        {"Dinov2ForImageClassification", "timm does not have this architecture"}}) {
    const Answer theirs = save(kind);
    ASSERT_TRUE(ended(run(command), 0, {warning}));
    EXPECT_TRUE(close(predicted(out), theirs["logits"].tensor(), 2e-5)) << kind;
  }
}

TEST_F(Transformers, ASnapshotKeepsTheArgumentsAndHandsThemToTheNextRun) {
  save("CLIPVisionModel");
  const TinyExperiment first(3, 1);
  const TinyExperiment second(3, 1);
  const Words recipe{"model.name=vit_base_patch16_clip_224", "solver.epochs=1"};
  ASSERT_TRUE(ended(first.train(recipe + Words{"model.pretrained_path=" + model_.string()}), 0));
  fs::remove_all(model_);
  ASSERT_TRUE(ended(second.train(recipe + Words{"model.initial_checkpoint=" +
                                                (first / "snapshot/last.pth.tar").string()}),
                    0));
  EXPECT_THAT(second.snapshot().state.model["model.model_kwargs"].dump(),
              AllOf(HasSubstr("quick_gelu"), HasSubstr("norm_eps=0.01")));
  EXPECT_NEAR(Json::parse(first.call({"eval"}).out)["loss"].get<double>(),
              read_json(first / "eval.json")["loss"].get<double>(), 1e-6);
}

TEST_F(Transformers, WhatCannotBeComputedIsRefusedByName) {
  const auto refusal_of = [&](const Words& overrides = {}) {
    return refusal([&] {
      const auto [specs, config, data, trained] = open(overrides);
      load_trained(specs.model, specs.task, trained,
                   Runtime(specs.compute, specs.model.input, Launch{}).placement());
    });
  };
  save("ViTForImageClassification", {{"hidden_act", "relu"}});
  EXPECT_THAT(refusal_of(), HasSubstr("hidden_act is relu"));
  save("ResNetForImageClassification", {{"downsample_in_bottleneck", true}});
  EXPECT_THAT(refusal_of(), HasSubstr("downsample_in_bottleneck is true"));
  save("Dinov2ForImageClassification");
  EXPECT_THAT(refusal_of({"model.model_kwargs=[qk_norm=True]"}),
              AllOf(HasSubstr("cannot take qk_norm"), HasSubstr("embed_dim")));
  EXPECT_THAT(refusal_of({"model.model_kwargs=[num_heads=5]"}), HasSubstr("no multiple"));

  const fs::path index = model_ / "model.safetensors.index.json";
  const StateDict whole = load_snapshot(index).weights;
  for (const auto& [lost, named] :
       {std::pair{"1.layer_scale2.lambda1", "blocks.1.ls2.gamma"},
        {"0.attention.attention.key.bias", "blocks.0.attn.k_proj.bias"}}) {
    StateDict tensors = whole;
    std::erase_if(tensors, [&](const auto& entry) { return entry.first.ends_with(lost); });
    std::string bytes;
    write_safetensors(tensors, [&](std::string_view part) { bytes += part; });
    write_text(model_ / "model.safetensors", bytes);
    EXPECT_THAT(refusal_of(), HasSubstr(named));
  }
  write_text(index, R"({"weight_map": {"a": "../model.safetensors"}})");
  EXPECT_THAT(refusal([&] { shards_of(index); }), HasSubstr("beside it"));
}

}  // namespace
}  // namespace trainer::test
