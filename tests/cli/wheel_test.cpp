#include "core/system.h"
#include "support/experiment.h"
#include "support/paths.h"
#include "support/process.h"

// The parts of the wheel that need no build of it.

namespace trainer::test {
namespace {

Outcome call_in_packaging(const char* module, const std::string& call) {
  return run({fmt::format("PYTHONPATH={0}/packaging:{0}/python", kSourceRoot), python(), "-B", "-c",
              fmt::format("from {} import *; print({})", module, call)});
}

TEST(Wheel, ItsModuleTrainsPredictsRaisesAndSavesOnCtrlC) {
  const TinyExperiment experiment;
  EXPECT_TRUE(ended(run({fmt::format("PYTHONPATH={}/python", kSourceRoot),
                         fmt::format("PATH={}:{}", fs::path(kExecutable).parent_path(),
                                     environment_variable("PATH").value_or("")),
                         python(), "-B", fs::path(kSourceRoot) / "tests/cli/python_module.py",
                         experiment.folder()}),
                    0, {"Ran 4 tests", "Epoch 1/1 done"}));
}

TEST(Wheel, ForCudaItNamesAWrongTorchAndFindsTheRightOne) {
  const char* module = "trainer_cpp._program";
  const std::string version =
      "__import__('importlib.metadata').metadata.version('torch').split('+')[0]";
  EXPECT_THAT(call_in_packaging(module, "find_torch(" + version + ", None)").out,
              testing::EndsWith("/torch\n"));
  EXPECT_TRUE(ended(call_in_packaging(module, "find_torch('1.0.0', None)"), 1,
                    {"needs torch 1.0.0, but", "pip install torch==1.0.0"}));
  EXPECT_TRUE(ended(call_in_packaging(module, "find_torch(" + version + ", '99.0')"), 1,
                    {"for CUDA 99.0", "CPU wheel"}));
}

TEST(Wheel, ItsLauncherAddsCertificatesAndHidesNone) {
  const TempDir folder;
  fs::copy(fs::path(kSourceRoot) / "python/trainer_cpp/_program.py", folder.path());
  write_text(folder / "bin/trainer", "#!/bin/sh\nenv\n");
  fs::permissions(folder / "bin/trainer", fs::perms::owner_all);
  const Outcome outcome = run({"env", "-i", "PYTHONPATH=" + folder.path().string(), python(), "-c",
                               "import _program; _program.main()"});
  ASSERT_TRUE(ended(outcome, 0));
  EXPECT_THAT(outcome.out, AllOf(testing::ContainsRegex("TRAINER_CA_BUNDLE=[^\n]*cacert.pem"),
                                 Not(HasSubstr("SSL_CERT")), Not(HasSubstr("LD_LIBRARY_PATH"))));
}

TEST(Wheel, BundlesNothingUnderTheGpl) {
  EXPECT_EQ(call_in_packaging("make_wheel",
                              "[*map(may_bundle, ['GPL-2.0-or-later', 'MIT AND GPL-3.0-only', "
                              "'LicenseRef-EULA', 'GPL-2.0-only OR FTL', 'LGPL-2.1-only'])]")
                .out,
            "[False, False, False, True, True]\n");
}

}  // namespace
}  // namespace trainer::test
