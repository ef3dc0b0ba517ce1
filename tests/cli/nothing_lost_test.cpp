#include <future>

#include "core/text.h"
#include "support/coloured.h"
#include "support/paths.h"

namespace trainer::test {
namespace {

TEST(UsersFiles, WithTheNamesOfResultsOutliveARunACheckAndARestart) {
  const TinyExperiment experiment;
  const Words names{"test.json",      "eval.json",   "summary.csv",          "metrics.jsonl",
                    "steps.csv",      "log.txt",     "predictions.csv",      "split.csv",
                    "mistakes.json",  "report.html", "config.resolved.yaml", "check.csv",
                    "check-batch.jpg"};
  for (const std::string& name : names) write_text(experiment / name, "mine");
  fs::rename(experiment / "data/val", experiment / "data/test");
  const Words keys{"solver.epochs=1", "data_loader.holdout=0.2"};
  ASSERT_TRUE(ended(experiment.train(keys), 0, {"test.json is yours"}));
  ASSERT_TRUE(ended(experiment.call({"check"}, keys), 0));
  ASSERT_TRUE(ended(experiment.train(keys + Words{"--restart"}), 0));
  for (const std::string& name : names) {
    EXPECT_EQ(read_text(experiment / name), "mine") << name;
    EXPECT_TRUE(fs::exists(experiment / ("trainer-" + name))) << name;
  }
  EXPECT_TRUE(fs::exists(experiment / "earlier-1/trainer-test.json"));
  EXPECT_THAT(read_text(experiment / "trainer-report.html"), HasSubstr(R"("test":{"top1")"));
}

TEST(UsersFiles, AndInputsAreReplacedByNoCommand) {
  const TinyExperiment experiment;
  ASSERT_TRUE(ended(experiment.train({"solver.epochs=1"}), 0));
  const fs::path out = experiment / "out";
  fs::create_directory(out);
  const fs::path pictures = experiment / "data/val";
  for (const auto& [name, command] : std::map<std::string, Words>{
           {"paths.csv", {"embed", pictures, "--out", out}},
           {"model.onnx", {"export", "--format", "onnx", "--out", out}},
           {"labels.csv", {"eval", "--predictions", out / "labels.csv"}}}) {
    ASSERT_TRUE(ended(experiment.call(command), 0));
    EXPECT_TRUE(succeeded_without(experiment.call(command), "is yours"));
    write_text(out / name, "path,label\n");
    EXPECT_TRUE(name == "labels.csv" ? ended(experiment.call(command), 2, {"trainer did not write"})
                                     : ended(experiment.call(command), 0, {"trainer-" + name}));
    EXPECT_EQ(read_text(out / name), "path,label\n");
  }
  EXPECT_TRUE(ended(run({kExecutable, "compare", experiment.folder(), "--out", out / "labels.csv"}),
                    2, {"trainer did not write"}));

  const std::string embeddings = read_text(out / "embeddings.npy");
  EXPECT_TRUE(
      ended(experiment.call({"embed", pictures / "ring", experiment / "typo", "--out", out}), 2,
            {"typo"}));
  EXPECT_EQ(read_text(out / "embeddings.npy"), embeddings);

  ASSERT_TRUE(ended(experiment.call({"export", "--out", out}), 0));
  EXPECT_TRUE(
      ended(experiment.call({"export", "--checkpoint", out, "--out", out}), 2, {"is an input"}));
  const std::string exclusions =
      "finding,group,split,label,path,reason\nleak,0,train,ring,train/ring/0.png,\n";
  write_text(experiment / "check.csv", exclusions);
  EXPECT_TRUE(ended(
      experiment.call({"check", "data_loader.exclude=" + (experiment / "check.csv").string()}), 0));
  EXPECT_EQ(read_text(experiment / "check.csv"), exclusions);
}

TEST(SetsOfFiles, AnExportThatRunsOutOfRoomChangesNothing) {
  const TinyExperiment experiment;
  ASSERT_TRUE(ended(experiment.train({"solver.epochs=1"}), 0));
  const Words command{kExecutable,         "export", "--folder",
                      experiment.folder(), "--out",  experiment / "out"};
  ASSERT_TRUE(ended(run(command), 0));
  const std::string card = read_text(experiment / "out/config.json");
  EXPECT_TRUE(
      ended(run(Words{"prlimit", "--fsize=8192"} + command + Words{"augmentation.img_size=32"}), 1,
            {"cannot write"}));
  EXPECT_EQ(read_text(experiment / "out/config.json"), card);
  EXPECT_THAT(names_in(experiment / "out"), ElementsAre("config.json", "model.safetensors"));
}

TEST(SetsOfFiles, OfTwoWritersAtOnceAreNeverMixed) {
  const TempDir folder;
  const auto write = [&](char letter) {
    AtomicFile first(folder / "first");
    AtomicFile second(folder / "second");
    for (int part = 0; part < 50; ++part) {
      for (AtomicFile* file : {&first, &second}) file->write(std::string(100, letter));
    }
    first.commit_with({&second});
  };
  for (int round = 0; round < 30; ++round) {
    std::future<void> other = std::async(std::launch::async, write, 'a');
    write('b');
    other.get();
    const std::string text = read_text(folder / "first") + read_text(folder / "second");
    ASSERT_EQ(text, std::string(10'000, text[0]));
  }
}

TEST(Secrets, LeaveEachUrlOfAText) {
  EXPECT_EQ(without_secrets(
                "cannot get https://me:p@ss@host:81/a@b/w.pth?sig=x%2F&t=1: see 'http://h/#key'."),
            "cannot get https://host:81/a@b/w.pth: see 'http://h/'.");
}

}  // namespace
}  // namespace trainer::test
