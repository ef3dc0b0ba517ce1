#include "core/cores.h"

#include "support/support.h"

namespace trainer::test {
namespace {

TEST(Cores, TheQuotaIsTheLeastOnTheWayUpInEitherVersionOfCgroups) {
  const TempDir two;
  write_text(two / "proc/self/cgroup", "0::/job/step:0/task\n");
  EXPECT_EQ(cpu_quota(two.path()), std::nullopt);
  write_text(two / "sys/fs/cgroup/job/step:0/task/cpu.max", "max 100000\n");
  write_text(two / "sys/fs/cgroup/job/step:0/cpu.max", "800000 100000\n");
  write_text(two / "sys/fs/cgroup/job/cpu.max", "250000 100000\n");
  write_text(two / "sys/fs/cgroup/other/cpu.max", "100000 100000\n");
  EXPECT_EQ(cpu_quota(two.path()), 2.5);

  // As in a container, whose own group is mounted as the root.
  const TempDir one;
  write_text(one / "proc/self/cgroup", "5:cpuset:/small\n4:cpu,cpuacct:/docker/abc\n");
  for (const auto& [group, quota] :
       {std::pair{"small", "50000"}, {"docker", "-1"}, {"", "150000"}}) {
    write_text(one / "sys/fs/cgroup/cpu" / group / "cpu.cfs_quota_us", quota);
    write_text(one / "sys/fs/cgroup/cpu" / group / "cpu.cfs_period_us", "50000");
  }
  EXPECT_EQ(cpu_quota(one.path()), 3);
}

TEST(Cores, EachIsSplitAmongTheRanksThatMayRunOnIt) {
  const auto claim = [](int begin, int end, const char* host = "a", double quota = 1024) {
    CoreClaim made{host, std::vector<int>(end - begin), quota};
    std::iota(made.cores.begin(), made.cores.end(), begin);
    return made;
  };
  EXPECT_EQ(share_of_cores({claim(0, 8), claim(8, 16)}, 1), 8) << "bound by a launcher";
  EXPECT_EQ(share_of_cores({claim(4, 16), claim(4, 16), claim(4, 16)}, 0), 4)
      << "in part of a node";
  EXPECT_EQ(share_of_cores({claim(0, 8), claim(0, 8), claim(8, 16), claim(0, 8, "b")}, 0), 4)
      << "by socket";
  EXPECT_EQ(share_of_cores({claim(0, 64, "a", 5.5), claim(0, 64, "a", 5.5)}, 0), 3)
      << "in a container";
  EXPECT_EQ(share_of_cores({claim(0, 1), claim(0, 1)}, 0), 1);
}

}  // namespace
}  // namespace trainer::test
