#include <zlib.h>

#include "checkpoint/pickle.h"
#include "support/experiment.h"
#include "support/paths.h"

namespace trainer::test {
namespace {

using namespace std::string_view_literals;

std::string bytes_of(const Snapshot& snapshot) {
  std::string bytes;
  write_snapshot(snapshot, [&](std::string_view part) { bytes += part; });
  return bytes;
}

Snapshot small_snapshot() {
  Snapshot snapshot;
  snapshot.state.config = snapshot.state.model = {{"model.name", "resnet8"}};
  snapshot.state.task = {{"name", "classification"}};
  snapshot.weights = {{"w", at::arange(64.0)}};
  return snapshot;
}

TEST(Pth, ReadsWeightsAsPeopleSaveThemAndRunsNoCode) {
  const TempDir folder;
  const StateDict expected =
      ask_oracle("runs.save_variants", {{"folder", folder.path()}}).tensors();
  for (const char* name : {"bare.pth", "p4.pth", "parameters.pth", "timm.pth", "trap.pth",
                           "strided.pth", "legacy.pth", "legacy-timm.pth"}) {
    EXPECT_TRUE(identical(load_snapshot(folder / name).weights, expected)) << name;
  }
  const std::map by_name(expected.begin(), expected.end());
  EXPECT_TRUE(
      identical(load_snapshot(folder / "a.safetensors").weights, {by_name.begin(), by_name.end()}));
  EXPECT_FALSE(fs::exists(folder / "sprung"));
  EXPECT_EQ(load_snapshot(folder / "timm.pth").state.position.epoch, 3);
  EXPECT_TRUE(identical(load_snapshot(folder / "nested.pth", "absent|student").weights, expected));
  EXPECT_THAT(refusal([&] { load_snapshot(folder / "nested.pth", "net"); }),
              HasSubstr("start with student"));
  for (const char* name : {"legacy.pth", "a.safetensors"}) {
    const std::string whole = read_text(folder / name);
    EXPECT_THAT(refusal([&] { parse_snapshot(whole.substr(0, whole.size() - 1), name); }),
                AllOf(HasSubstr(name), HasSubstr("cut short")));
  }
  EXPECT_THAT(refusal([&] { load_snapshot(folder / "module.pth"); }),
              HasSubstr("save its state_dict()"));

  const TinyExperiment experiment;
  const Words resume{"model.name=resnet14", "solver.epochs=4",
                     "model.resume=" + (folder / "timm.pth").string()};
  EXPECT_TRUE(ended(experiment.train(resume), 2, {"model.no_resume_opt"}));
  ASSERT_TRUE(ended(experiment.train(resume + Words{"model.no_resume_opt=true"}), 0));
  EXPECT_EQ(experiment.summary().at(0).at("epoch"), 3);
}

TEST(Pickle, ReadsSignedNumbersAndSharedValues) {
  const Pickle pickle(
      "\x80\x02](J\xfe\xff\xff\xff\x8a\x05\x00\x00\x00\x00\xffq\x01h\x01G\x3f\xf8\0\0\0\0\0\0e."sv);
  const auto& items = pickle.root().items;
  ASSERT_EQ(items.size(), 4);
  EXPECT_EQ(items[0]->integer, -2);
  EXPECT_EQ(items[1]->integer, -(int64_t{1} << 32));
  EXPECT_EQ(items[2], items[1]);
  EXPECT_EQ(items[3]->real, 1.5);
}

TEST(Pickle, RefusesWhatIsCutShortOrTooLarge) {
  EXPECT_THAT(refusal([] { const Pickle pickle("X\xff\xff\xff\x7f."sv); }), HasSubstr("cut short"));
  EXPECT_THAT(refusal([] { const Pickle pickle(std::string(Pickle::kMaxValues, 'N')); }),
              HasSubstr("more than"));
}

TEST(Snapshot, NoFlippedBitChangesWhatIsLoaded) {
  const std::string bytes = bytes_of(small_snapshot());
  int refused = 0;
  for (size_t i = 0; i < bytes.size(); ++i) {
    std::string damaged = bytes;
    damaged[i] = static_cast<char>(damaged[i] ^ (1 << i % 8));
    Snapshot loaded;
    if (refusal([&] { loaded = parse_snapshot(damaged, "file"); }) != "no error") {
      ++refused;
      continue;
    }
    ASSERT_TRUE(identical(loaded.weights, small_snapshot().weights)) << i;
    ASSERT_EQ(Json(loaded.state), Json(small_snapshot().state)) << i;
  }
  EXPECT_GT(refused, 1000);
}

TEST(Snapshot, ALaterFormatIsRefusedAndLeftAlone) {
  const c10::IValue root = read_pth(bytes_of(small_snapshot()));
  root.toGenericDict().at("trainer").toGenericDict().insert_or_assign("format",
                                                                      kSnapshotFormat + 1);
  std::string bytes;
  write_pth(root, [&](std::string_view part) { bytes += part; });
  const TinyExperiment experiment;
  write_text(experiment / "snapshot/last.pth.tar", bytes);
  EXPECT_TRUE(ended(experiment.train(), 2, {"upgrade trainer"}));
  EXPECT_THAT(names_in(experiment / "snapshot"), ElementsAre("last.pth.tar"));
}

std::string gunzip(const fs::path& file) {
  const std::unique_ptr<gzFile_s, decltype(&gzclose)> input(gzopen(file.c_str(), "rb"), gzclose);
  std::string bytes(4 << 20, '\0');
  bytes.resize(gzread(input.get(), bytes.data(), bytes.size()));
  return bytes;
}

// See samples/README.md.
TEST(Snapshot, ASampleOfEveryFormatOpensWholeAndResumes) {
  for (int format = 1; format <= kSnapshotFormat; ++format) {
    const TinyExperiment experiment;
    write_text(experiment / "snapshot/recovery-1-2.pth.tar",
               gunzip(fmt::format("{}/tests/checkpoint/samples/format-{}.pth.tar.gz", kSourceRoot,
                                  format)));
    const Snapshot sample = experiment.snapshot("recovery-1-2");
    EXPECT_EQ(sample.state.position, (Position{1, 16}));
    EXPECT_EQ(sample.state.updates, 8);
    EXPECT_EQ(sample.state.classes.at(2), "moon");
    EXPECT_TRUE(close(sample.weights.at(0).second.flatten(), (at::arange(432) % 7 - 3) / 32.0, 0));
    EXPECT_EQ(sample.state.model.at("model.name"), "resnet8");
    EXPECT_EQ(sample.state.task.at("name"), "classification");
    EXPECT_EQ(sample.ema.size(), sample.weights.size());
    EXPECT_EQ(sample.optimizer.at(0).second.item<float>(), 8);
    ASSERT_TRUE(
        ended(experiment.train({"model.model_ema=true"}), 0, {"in epoch 2, after update 2"}));
    EXPECT_EQ(experiment.snapshot().state.updates, 12);
    EXPECT_NEAR(experiment.summary().at(0).at("eval_loss"), sample.state.history.at(0).eval.loss,
                1e-8);
  }
}

}  // namespace
}  // namespace trainer::test
