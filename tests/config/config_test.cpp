#include "config/config.h"

#include "config/config_file.h"
#include "config/keys.h"
#include "core/resources.h"
#include "support/paths.h"
#include "support/support.h"

namespace trainer::test {
namespace {

Config parse(const std::string& yaml, const std::vector<std::string>& overrides = {}) {
  return parse_config(yaml, "/exp", overrides);
}

std::string error_of(const std::string& yaml, const std::vector<std::string>& overrides = {}) {
  return refusal([&] { parse(yaml, overrides); });
}

TEST(Config, ReadsValuesAsTheirAuthorsMeant) {
  const Config config = parse(
      "\xef\xbb\xbfseed: 1.0\r\namp: Yes\r\namp_dtype: bf16\nchannels_last: False\n"
      "solver:\n  opt_eps: 1e-8 # comment\n  epochs: 1e2\n  lr_noise: 0.5\n  lr: '.25'\n"
      "augmentation:\n  scale: (0.5, 1)\n  aa: None\n  mean: []\n  hflip:\nloss:\n");
  EXPECT_EQ(config.seed, 1);
  EXPECT_TRUE(config.amp);
  EXPECT_EQ(config.amp_dtype, AmpDtype::kBFloat16);
  EXPECT_EQ(config.channels_last, Toggle::kOff);
  EXPECT_EQ(config.solver.opt_eps, 1e-8);
  EXPECT_EQ(config.solver.epochs, 100);
  EXPECT_EQ(config.solver.lr, 0.25);
  EXPECT_THAT(config.solver.lr_noise, ElementsAre(0.5));
  EXPECT_THAT(config.augmentation.scale, ElementsAre(0.5, 1));
  EXPECT_EQ(config.augmentation.aa, "");
  EXPECT_EQ(config.augmentation.hflip, 0.5);
}

TEST(Config, ErrorsNameFileLineKeyValueAndTheWayOut) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"solver:\n  weight_decai: 1",
       "config.yaml:2: unknown key 'solver.weight_decai'; the nearest valid name is "
       "'solver.weight_decay'"},
      {"model:\n  lr: 1", "the nearest valid name is 'solver.lr'"},
      {"solvr:\n  lr: 1", "config.yaml:1: unknown key 'solvr'; the nearest valid name is 'solver'"},
      {"\nsolver:\n  lr: fast",
       "config.yaml:3: solver.lr: found 'fast', expected a number, at least 0"},
      {"solver:\n  lr: 0,1", "decimal point"},
      {"solver:\n  lr: .nan", "expected a number"},
      {"solver:\n  lr: [1]", "found '[1]'"},
      {"solver:\n  epochs: 2.5", "expected a whole number"},
      {"solver:\n  sched: cosin", "the nearest is 'cosine'"},
      {"model:\n  drop: 1", "at least 0 and below 1"},
      {"model:\n  name: {a: b}", "expected text"},
      {"amp: maybe", "expected true or false"},
      {"augmentation:\n  scale: [1, 0.5]", "rising order"},
      {"augmentation:\n  mean: [0.5, 0.5]", "1 or 3 numbers"},
      {"augmentation:\n  std: [0]", "above 0"},
      {"seed: 1\nseed: 2", "config.yaml:2: 'seed' appears twice"},
      {"loss:\nloss:", "'loss' appears twice"},
      {"solver:\n\tlr: 1", "config.yaml:2: the line is indented with a tab"},
      {"solver:\n  lr:1", "space after the colon"},
      {"solver: [1", "not valid YAML"},
      {"seed: " + std::string(100000, '['), "not valid YAML"},
      {"logger_name: ../x", "expected a file name"},
      {"loss:\n  jsd: true",
       "config.yaml:2: loss.jsd: needs augmentation.aug_splits of at least 2"},
  };
  for (const auto& [yaml, message] : cases) EXPECT_THAT(error_of(yaml), HasSubstr(message));
}

TEST(Config, IsReadAsEditorsSaveItOrTheSlipIsNamed) {
  std::string utf16 = "\xfe\xff";
  for (const char c : std::string("solver:\r\n  lr: 2\r\n")) utf16 += {'\0', c};
  for (const std::string& text : {utf16, std::string("\xef\xbb\xbfsolver:\r\n  lr: 2\r\n"),
                                  std::string("# caf\xe9\rsolver:\r  lr: 2\r"),
                                  std::string("---\nsolver: {lr: 2, epochs: ~}\n...\n")})
    EXPECT_EQ(parse(text).solver.lr, 2) << text;
  EXPECT_THAT(error_of("solver:\n\u00a0 lr: 2"), HasSubstr(":2: the line has a no-break space"));
  EXPECT_THAT(error_of("model:\n  name: “resnet18”"), HasSubstr(":2: the value has curly quotes"));
  EXPECT_THAT(error_of("seed: 1\n---\namp: true"), HasSubstr(":3: a second YAML document"));
}

TEST(Config, OverridesWinAndAreCheckedAlike) {
  const Config config =
      parse("solver:\n  lr: 1\nmodel:\n  resume: a",
            {"solver.lr=2", "augmentation.ratio=[1,2]", "model.resume=", "logger_name=a: #b"});
  EXPECT_EQ(config.solver.lr, 2);
  EXPECT_THAT(config.augmentation.ratio, ElementsAre(1, 2));
  EXPECT_EQ(config.model.resume, "");
  EXPECT_EQ(config.logger_name, "a: #b");
  EXPECT_THAT(error_of("", {"solver.lr=-1"}), HasSubstr("command line: solver.lr: found '-1'"));
  EXPECT_THAT(error_of("", {"solver.lr"}), HasSubstr("section.key=value"));
}

TEST(Config, PathsStartAtTheFolderOrOnTheCommandLineAtTheWorkingDirectory) {
  const Config config = parse("data_loader:\n  data_path: ../data", {"model.resume=last.pth"});
  EXPECT_EQ(config.data_loader.data_path, "/data");
  EXPECT_EQ(config.model.resume, fs::current_path() / "last.pth");
}

TEST(Config, TheResolvedConfigReadsBackTheSame) {
  const Config config = parse("", {"solver.min_lr=1e-7", "logger_name=a \"b\" ü",
                                   "BN.dist_bn=reduce", "augmentation.mean=[0.1]"});
  EXPECT_EQ(to_json(parse(ConfigFile::of(config, /*with_defaults=*/true).text())), to_json(config));
  EXPECT_THAT(ConfigFile::of(config, /*with_defaults=*/true).text(), HasSubstr("min_lr: 1.0e-07"));
}

TEST(ConfigFile, OddTextsReadBackAsTheyWereAndShippedRecipesKeepTheirKeysAndComments) {
  for (const std::string text : {"007", "no", "a: b", "x #y", "[a]", "größe", "a\nb", "'q'", "\"",
                                 "~", "*", "a\\b", "1e-3", "a "}) {
    Config config;
    config.logger_name = text;
    config.data_loader.ignore = {text, "a,b"};
    const Config back = parse_config(ConfigFile::of(config, /*with_defaults=*/false).text(), ".");
    EXPECT_EQ(back.logger_name, text);
    // The items of a list are read without the spaces around them.
    EXPECT_EQ(back.data_loader.ignore,
              (std::vector<std::string>{text == "a " ? "a" : text, "a,b"}));
  }
  for (const auto& [name, bytes] : resources()) {
    if (!name.ends_with(".yaml")) continue;
    const std::string shipped(bytes);
    const std::string written = ConfigFile::from_text(shipped).text();
    EXPECT_EQ(to_json(parse_config(written, ".")), to_json(parse_config(shipped, "."))) << name;
    EXPECT_EQ(std::ranges::count(written, '#'), std::ranges::count(shipped, '#')) << name;
  }
}

TEST(Config, TheKeyReferenceInTheDocsIsCurrent) {
  EXPECT_EQ(read_text(fs::path(kSourceRoot) / "docs/config.md"), key_reference())
      << "run build/trainer keys > docs/config.md";
}

}  // namespace
}  // namespace trainer::test
