#include <csignal>

#include "pretrained/hub/certificates.h"
#include "support/experiment.h"
#include "support/paths.h"

namespace trainer::test {
namespace {

const std::string kCommit(40, 'c');

class Hub : public testing::Test {
 protected:
  void serve(const Words& faults = {}) {
    server_.emplace(Words{python(), fs::path(kSourceRoot) / "tests/pretrained/server.py", port_,
                          experiment_ / "served"} +
                    faults);
    server_->await("listening");
  }

  /// What the server was asked.
  std::string stop() {
    if (!server_) return "";
    server_->signal(SIGTERM);
    return server_->wait().err;
  }

  Words environment() const {
    return {"HF_ENDPOINT=http://127.0.0.1:" + port_,
            "HF_HOME=" + (experiment_ / "hf").string(),
            "HF_HUB_CACHE=",
            "HF_HUB_OFFLINE=",
            "HF_TOKEN=",
            "no_proxy=*"};
  }

  Outcome predict(const std::string& name, const Words& variables = {}) const {
    return run(environment() + variables +
               Words{kExecutable, "predict", "--logits", "--folder", experiment_.folder(),
                     "model.name=" + name, "model.pretrained=true", "augmentation.img_size=0",
                     image_});
  }

  Outcome predict_from(const std::string& url, const Words& variables = {}) const {
    return run(environment() + variables +
               Words{kExecutable, "predict", "--logits", "model.pretrained_path=" + url, "--folder",
                     experiment_.folder(), "model.name=resnet18", "augmentation.img_size=0",
                     image_});
  }

  std::string url_of(const std::string& path) const {
    return fmt::format("http://127.0.0.1:{}/{}", port_, path);
  }

  testing::AssertionResult has_timms_logits(const Outcome& outcome) const {
    if (auto result = ended(outcome, 0); !result) return result;
    return close(at::tensor(Json::parse(outcome.out)["logits"].get<std::vector<float>>()), logits_,
                 2e-3);
  }

  const TinyExperiment experiment_;
  const std::string image_ = experiment_ / "data/train/ring/0.png";
  const at::Tensor logits_ =
      ask_oracle("weights.hub_folder", {{"folder", experiment_ / "served"}, {"image", image_}})
          .tensor();
  const std::string port_ = std::to_string(free_port());
  std::optional<Process> server_;
};

TEST_F(Hub, DownloadsOnceIntoPythonsCacheAndTakesThePreprocessing) {
  serve();
  EXPECT_TRUE(ended(predict("resnet18", {"HF_HUB_OFFLINE=1"}), 2, {"HF_HUB_OFFLINE is set"}));
  EXPECT_TRUE(has_timms_logits(predict("resnet18")));
  EXPECT_TRUE(has_timms_logits(predict("hf-hub:renamed/net")));
  EXPECT_THAT(stop(),
              HasSubstr("GET /timm/resnet18.a1_in1k/resolve/" + kCommit + "/model.safetensors"));

  EXPECT_TRUE(has_timms_logits(predict("resnet18.a1_in1k")));
  const Answer path =
      ask_oracle("weights.cached_by_python", {{"cache", experiment_ / "hf/hub"},
                                              {"repository", "timm/resnet18.a1_in1k"},
                                              {"name", "model.safetensors"}});
  EXPECT_TRUE(read_text(path.text()) == read_text(experiment_ / "served/model.safetensors"));
  EXPECT_TRUE(ended(
      run(environment() +
          experiment_.command({"model.name=resnet18", "model.pretrained=true", "solver.epochs=1"})),
      0, {"new, for 6 classes"}));
  EXPECT_EQ(experiment_.snapshot().state.preprocessing["crop_mode"], "squash");
}

TEST_F(Hub, RidesOutFaultsAndGoesOnFromWhereItStopped) {
  serve({"busy", "cut", "cut", "corrupt", "long", "cut", "no-ranges"});
  EXPECT_TRUE(ended(predict("resnet18"), 1, {"status 503", "size and checksum", "in 5 attempts"}));
  const fs::path blobs = experiment_ / "hf/hub/models--timm--resnet18.a1_in1k/blobs";
  ASSERT_THAT(names_in(blobs), testing::SizeIs(1));
  EXPECT_EQ(read_text(blobs / names_in(blobs)[0]), read_text(experiment_ / "served/config.json"));
  EXPECT_TRUE(has_timms_logits(predict("resnet18")));
  EXPECT_THAT(stop(), AllOf(HasSubstr("bytes=1000-"), HasSubstr("bytes=2000-")));
}

TEST_F(Hub, OpensAShardedRepositoryOfTransformersAndRefusesAnotherArchitectureUnseen) {
  fs::remove_all(experiment_ / "served");
  const Answer theirs = ask_oracle("hugging_face.save", {{"folder", experiment_ / "served"},
                                                         {"kind", "ViTForImageClassification"}});
  serve();
  const Words embed = environment() + Words{kExecutable, "embed", "--out", experiment_ / "out",
                                            experiment_ / "served/photo.jpg"};
  ASSERT_TRUE(ended(run(embed + Words{"model.name=hf-hub:strict/vit"}), 0, {"model-00002-of"}));
  EXPECT_TRUE(close(
      ask_oracle("files.read_embeddings", {{"folder", experiment_ / "out"}})["values"].tensor(),
      theirs["features"].tensor(), 1e-5));
  write_text(experiment_ / "served/config.json", R"({"model_type": "swinv2"})");
  EXPECT_TRUE(
      ended(run(embed + Words{"model.name=hf-hub:other/net"}), 2, {"architecture 'swinv2'"}));
  EXPECT_THAT(stop(), Not(HasSubstr("other/net/resolve/main/model")));
}

TEST_F(Hub, InitChoosesTheProbeAndWithoutANetworkSaysWhatToFetch) {
  const Words init =
      environment() + Words{"HF_HUB_OFFLINE=1", "CUDA_VISIBLE_DEVICES=", kExecutable, "init",
                            "--data",           experiment_ / "data"};
  EXPECT_TRUE(ended(run(init + Words{experiment_ / "new"}), 0,
                    {"Chose the probe", "takes about", "finetune.probe=only", "model.safetensors",
                     "facebook/dinov2-small into a folder", "--recipe scratch"}));
  EXPECT_THAT(read_text(experiment_ / "new/config.yaml"),
              AllOf(HasSubstr("hf-hub:facebook/dinov2-small"), HasSubstr("probe: first")));
  ask_oracle("hugging_face.save", {{"folder", experiment_ / "fetched"}, {"kind", "Dinov2Model"}});
  const Outcome outcome =
      run(environment() + Words{"HF_HUB_OFFLINE=1", kExecutable, "--folder", experiment_ / "new",
                                "augmentation.img_size=32", "solver.epochs=2",
                                "model.pretrained_path=" + (experiment_ / "fetched").string()});
  EXPECT_TRUE(ended(outcome, 0, {"Cross-validated", "Best: "}));
  EXPECT_THAT(outcome.err, Not(HasSubstr("warning")));

  for (const char* choice : {"--recipe=finetune", "solver.epochs=3"}) {
    ASSERT_TRUE(ended(run(init + Words{experiment_ / choice, choice}), 0));
    EXPECT_THAT(read_text(experiment_ / choice / "config.yaml"),
                AllOf(HasSubstr("resnet18.a1_in1k"), Not(HasSubstr("probe"))));
  }
}

TEST_F(Hub, WaitsAsAskedAndNeedsNoLocks) {
  serve({"limited"});
  const Words command = environment() + Words{fmt::format("LD_PRELOAD={}", kFaultsLibrary),
                                              "FAULT_NO_LOCKS=1",
                                              kExecutable,
                                              "predict",
                                              "--logits",
                                              "model.name=resnet18",
                                              "model.pretrained=true",
                                              "--folder",
                                              experiment_.folder(),
                                              "augmentation.img_size=0",
                                              image_};
  Process first(command);
  first.await("trying again in 1.2 s");
  EXPECT_TRUE(has_timms_logits(run(command)));
  EXPECT_TRUE(has_timms_logits(first.wait()));
}

TEST_F(Hub, WeightsMayComeFromAUrlThroughTheCacheAndItsSecretsAreKeptNowhere) {
  serve();
  const Words train =
      environment() +
      experiment_.command({"model.name=resnet18", "solver.epochs=1",
                           fmt::format("model.initial_checkpoint=http://me:hunter2@localhost:{}/"
                                       "storage/model.safetensors?sig=hunter2",
                                       port_)});
  const Outcome outcome = run(train);
  ASSERT_TRUE(ended(outcome, 0, {"Downloading", "new, for 6 classes"}));
  EXPECT_THAT(outcome.err, Not(HasSubstr("hunter2")));
  for (const fs::path& file : fs::recursive_directory_iterator(experiment_.folder()))
    EXPECT_TRUE(fs::is_directory(file) || read_text(file).find("hunter2") == std::string::npos)
        << file;
  stop();
  fs::remove_all(experiment_ / "snapshot");
  EXPECT_TRUE(ended(run(train), 0, {"new, for 6 classes"}));
}

TEST_F(Hub, AllFilesAreOfOneCommitThoughTheBranchMoves) {
  const fs::path served = experiment_ / "served";
  std::string weights = read_text(served / "model.safetensors");
  std::fill(weights.end() - 100'000, weights.end(), '\0');
  write_text(served / "next/model.safetensors", weights);
  write_text(served / "next/config.json", R"({"architecture": "resnet18"})");
  serve();
  EXPECT_TRUE(has_timms_logits(predict("resnet18")));
  EXPECT_TRUE(has_timms_logits(predict("resnet18", {"HF_HUB_OFFLINE=1"})));

  // Where Python has cached the weights alone, the card is that of their commit.
  const fs::path snapshot =
      experiment_ / "hf/hub/models--timm--resnet18.a1_in1k/snapshots" / kCommit;
  fs::remove(snapshot / "config.json");
  EXPECT_TRUE(has_timms_logits(predict("resnet18")));
  // A card alone holds nobody to its commit.
  fs::remove(snapshot / "model.safetensors");
  const Outcome later = predict("resnet18");
  EXPECT_TRUE(
      ended(later, 0, {std::string(40, 'd') + "/config.json", std::string(40, 'd') + "/model"}));
}

TEST_F(Hub, AUrlOfTheWeightsBringsTheirCard) {
  serve();
  const std::string url = url_of("some/net/resolve/main/model.safetensors?download=true");
  EXPECT_TRUE(has_timms_logits(predict_from(url)));
  fs::remove(experiment_ / "hf/hub/models--some--net/snapshots" / kCommit / "config.json");
  EXPECT_TRUE(ended(predict_from(url, {"HF_HUB_OFFLINE=1"}), 2, {"does not have config.json"}));

  write_text(experiment_ / "served/config.json", R"({"of": "another program"})");
  EXPECT_TRUE(ended(predict_from(url), 0));
  fs::remove(experiment_ / "served/config.json");
  const std::string bare = url_of("bare/net/blob/main/model.safetensors");
  EXPECT_TRUE(ended(predict_from(bare), 0));
  stop();
  EXPECT_TRUE(ended(predict_from(bare), 0));
}

TEST_F(Hub, APublicModelNeedsNoValidToken) {
  serve();
  const Outcome outcome = predict("resnet18", {"HF_TOKEN=expired"});
  EXPECT_TRUE(has_timms_logits(outcome));
  EXPECT_THAT(outcome.err, HasSubstr("The token has expired"));
  EXPECT_TRUE(
      ended(predict("hf-hub:private/net", {"HF_TOKEN=expired"}), 2, {"The token has expired"}));
}

TEST_F(Hub, FetchesTransformers5sPreprocessingAndRemembersWhatIsAbsent) {
  const fs::path served = experiment_ / "served";
  fs::remove_all(served);
  const Answer theirs =
      ask_oracle("hugging_face.save", {{"folder", served}, {"kind", "ViTForImageClassification"}});
  write_text(
      served / "processor_config.json",
      fmt::format(R"({{"image_processor": {}}})", read_text(served / "preprocessor_config.json")));
  fs::remove(served / "preprocessor_config.json");
  serve();
  for (int turn = 0; turn < 2; ++turn) {
    const Outcome outcome =
        run(environment() + Words{kExecutable, "predict", "--logits", "--folder",
                                  experiment_.folder(), "model.name=hf-hub:some/vit",
                                  "augmentation.img_size=0", served / "photo.jpg"});
    ASSERT_TRUE(succeeded_without(outcome, "Transformers' default"));
    EXPECT_TRUE(close(at::tensor(Json::parse(outcome.out)["logits"].get<std::vector<float>>()),
                      theirs["logits"].tensor()[0], 2e-5));
    if (turn == 0) stop();
  }
  EXPECT_EQ(ask_oracle("weights.absent_to_python", {{"cache", experiment_ / "hf/hub"},
                                                    {"repository", "some/vit"},
                                                    {"name", "preprocessor_config.json"}})
                .number(),
            1);
}

TEST_F(Hub, WhatIsNotWeightsIsNotKept) {
  const fs::path file = experiment_ / "served/model.safetensors";
  const std::string weights = read_text(file);
  const std::string url = url_of("storage/model.safetensors");
  serve();
  for (const char* page : {"<!DOCTYPE html>Log in", "\n<HTML>", R"({"error": "log in"})", ""}) {
    write_text(file, page);
    EXPECT_TRUE(ended(predict_from(url), 2, {"is not a file of weights, and is not kept"})) << page;
  }
  write_text(file, "<html>");
  EXPECT_TRUE(ended(predict("resnet18"), 2, {"it is a web page"}));
  write_text(file, weights);
  EXPECT_TRUE(has_timms_logits(predict("resnet18")));
  ASSERT_TRUE(ended(predict_from(url), 0, {"Downloading"}));

  const fs::path downloads = experiment_ / "hf/assets/trainer/downloads";
  write_text(downloads / names_in(downloads).at(0) / "model.safetensors", "<html>");
  EXPECT_TRUE(ended(predict_from(url), 0, {"Downloading"}));
}

TEST_F(Hub, TrustsTheSystemsCertificatesBesideTheBundledOnes) {
  const std::string certificate = experiment_ / "served/cert.pem";
  ASSERT_TRUE(
      ended(run({fs::path(python()).parent_path() / "openssl", "req", "-x509", "-newkey", "ed25519",
                 "-nodes", "-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1", "-keyout",
                 experiment_ / "served/key.pem", "-out", certificate}),
            0));
  const fs::path system = "/etc/ssl/certs/ca-certificates.crt";
  EXPECT_THAT(trusted_certificates(certificate),
              AllOf(HasSubstr(read_text(certificate)),
                    HasSubstr(fs::exists(system) ? read_text(system) : "")));
  serve();
  const std::string url = "https://127.0.0.1:" + port_ + "/storage/model.safetensors";
  const Words unset{"SSL_CERT_FILE=", "CURL_CA_BUNDLE=", "REQUESTS_CA_BUNDLE="};
  Process(environment() + unset + Words{kExecutable, "predict", "--checkpoint", url, image_})
      .await("certificate");
  EXPECT_TRUE(ended(predict_from(url, unset + Words{"TRAINER_CA_BUNDLE=" + certificate}), 0));
}

TEST_F(Hub, ExplainsRefusalsAndKeepsTheTokenFromStorage) {
  EXPECT_TRUE(ended(predict("resnet18"), 1, {"cannot download", "model.pretrained_path"}));
  serve();
  EXPECT_TRUE(ended(predict("hf-hub:absent/net"), 2, {"absent/net does not exist"}));
  EXPECT_TRUE(ended(predict("hf-hub:private/net"), 2, {"HF_TOKEN"}));
  EXPECT_TRUE(ended(predict("hf-hub:escape/net"), 2, {"no valid x-repo-commit"}));
  EXPECT_TRUE(ended(predict("hf-hub:../net"), 2, {"is not a hub name"}));
  EXPECT_TRUE(has_timms_logits(predict("hf-hub:private/net", {"HF_TOKEN=secret"})));
  EXPECT_TRUE(has_timms_logits(predict(
      "hf-hub:proxied/net", {"no_proxy=", "NO_PROXY=", "http_proxy=http://127.0.0.1:" + port_})));
  EXPECT_THAT(stop(), AllOf(HasSubstr("/storage/" + kCommit +
                                      "/model.safetensors localhost:" + port_ + " None None"),
                            Not(HasSubstr("localhost:" + port_ + " None Bearer")),
                            HasSubstr("GET http://127.0.0.1:" + port_ + "/proxied/")));
}

}  // namespace
}  // namespace trainer::test
