#include "trainer/dist/launch.h"

#include <c10/util/ScopeExit.h>
#include <unistd.h>

#include "support/support.h"

namespace trainer::test {
namespace {

Launch launch_with(const std::map<std::string, std::string>& variables) {
  for (const auto& [name, value] : variables) setenv(name.c_str(), value.c_str(), 1);
  const auto restore = c10::make_scope_exit([&] {
    for (const auto& variable : variables) unsetenv(variable.first.c_str());
  });
  return Launch::from_environment();
}

std::vector<int> place_of(const Launch& launch) {
  return {launch.rank, launch.size, launch.local_rank, launch.local_size};
}

TEST(Launch, ReadsEachLaunchersVariables) {
  EXPECT_THAT(place_of(launch_with({{"OMPI_COMM_WORLD_RANK", "1"},
                                    {"OMPI_COMM_WORLD_SIZE", "2"},
                                    {"OMPI_COMM_WORLD_LOCAL_RANK", "1"},
                                    {"OMPI_COMM_WORLD_LOCAL_SIZE", "2"}})),
              ElementsAre(1, 2, 1, 2));
  std::map<std::string, std::string> srun{{"SLURM_PROCID", "5"},
                                          {"SLURM_STEP_NUM_TASKS", "8"},
                                          {"SLURM_LOCALID", "1"},
                                          {"SLURM_STEP_TASKS_PER_NODE", "4(x2)"},
                                          {"SLURM_JOB_ID", "7042"}};
  EXPECT_THAT(refusal([&] { launch_with(srun); }), HasSubstr("needs MASTER_ADDR"));
  srun["MASTER_ADDR"] = "node1";
  EXPECT_THAT(place_of(launch_with(srun)), ElementsAre(5, 8, 1, 4));
  EXPECT_EQ(launch_with(srun).master_port, 29542);
  srun.insert(
      {{"RANK", "3"}, {"WORLD_SIZE", "16"}, {"LOCAL_RANK", "1"}, {"LOCAL_WORLD_SIZE", "2"}});
  EXPECT_THAT(place_of(launch_with(srun)), ElementsAre(3, 16, 1, 2));
}

TEST(Launch, ABatchScriptWithoutSrunIsARunOfOne) {
  EXPECT_THAT(place_of(launch_with({{"SLURM_PROCID", "0"}, {"SLURM_NTASKS", "8"}})),
              ElementsAre(0, 1, 0, 1));
}

TEST(Launch, UnderSrunWhatAnotherLauncherLeavesOutComesFromSlurm) {
  const auto under_srun = [](std::map<std::string, std::string> variables) {
    variables.insert({{"SLURM_PROCID", "5"},
                      {"SLURM_STEP_NUM_TASKS", "8"},
                      {"SLURM_LOCALID", "1"},
                      {"SLURM_STEP_TASKS_PER_NODE", "4(x2)"},
                      {"MASTER_ADDR", "node1"}});
    return place_of(launch_with(variables));
  };
  EXPECT_THAT(under_srun({{"WORLD_SIZE", "8"}}), ElementsAre(5, 8, 1, 4));
  EXPECT_THAT(under_srun({{"WORLD_SIZE", "8"}, {"RANK", "5"}}), ElementsAre(5, 8, 1, 4));
  EXPECT_THAT(under_srun({{"PMI_SIZE", "8"}, {"PMI_RANK", "5"}}), ElementsAre(5, 8, 1, 4));
  EXPECT_THAT(under_srun({{"WORLD_SIZE", "16"}, {"RANK", "9"}}), ElementsAre(9, 16, 0, 1))
      << "not SLURM's tasks";
}

TEST(Launch, AShellFromSrunIsARunOfOneUnlessALauncherStartsMore) {
  const auto in_shell = [](std::map<std::string, std::string> variables) {
    variables.insert({{"SLURM_PROCID", "0"},
                      {"SLURM_STEP_NUM_TASKS", "4"},
                      {"SLURM_LOCALID", "0"},
                      {"SLURM_STEP_TASKS_PER_NODE", "4"},
                      {"SLURM_PTY_PORT", "40000"},
                      {"SLURM_TASK_PID", "1"}});
    return launch_with(variables).size;
  };
  EXPECT_EQ(in_shell({}), 1);
  EXPECT_EQ(in_shell({{"PMI_RANK", "0"}, {"PMI_SIZE", "4"}}), 1);
  EXPECT_EQ(in_shell({{"PMI_RANK", "0"}, {"PMI_SIZE", "4"}, {"MPI_LOCALRANKID", "0"}}), 4);
  EXPECT_EQ(in_shell({{"RANK", "0"}, {"WORLD_SIZE", "4"}}), 4);
  EXPECT_EQ(in_shell({{"SLURM_TASK_PID", std::to_string(getpid())}}), 4);
}

TEST(Launch, NamesAVariableThatMakesNoSense) {
  EXPECT_THAT(refusal([] { launch_with({{"WORLD_SIZE", "two"}}); }),
              HasSubstr("WORLD_SIZE is 'two'"));
  EXPECT_THAT(refusal([] { launch_with({{"WORLD_SIZE", "2"}, {"RANK", "2"}}); }),
              HasSubstr("RANK must be"));
  EXPECT_THAT(refusal([] { launch_with({{"WORLD_SIZE", "2"}}); }), HasSubstr("RANK must be"));
}

}  // namespace
}  // namespace trainer::test
