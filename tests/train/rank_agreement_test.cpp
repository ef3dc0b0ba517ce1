#include "train/rank_agreement.h"

#include <future>

#include "dist/sockets.h"
#include "support/support.h"

namespace trainer::test {
namespace {

TEST(RankAgreement, NoRankWaitsWithinAnUpdateAndAllHearOfASnapshotOnceAndTogether) {
  const Descriptor socket = listen_on_loopback(0);
  const auto join = [&](int rank) {
    const Launch launch{
        .rank = rank,
        .size = 2,
        .local_rank = rank,
        .local_size = 2,
        .master_port = port_of(socket),
        .store_socket = rank == 0 ? std::optional(dup(socket.get())) : std::nullopt};
    return RankAgreement(Group(launch, at::kCPU, 20));
  };
  std::future<RankAgreement> joining = std::async(std::launch::async, join, 1);
  RankAgreement first = join(0);
  RankAgreement second = joining.get();
  // One thread plays both, so a rank that waited for the other's current update would time out.
  std::vector<bool> heard;
  for (const bool overdue : {false, true, true, false}) {
    heard.push_back(first.after_update(false).overdue);
    EXPECT_EQ(second.after_update(overdue).overdue, heard.back());
  }
  EXPECT_THAT(heard, ElementsAre(false, false, true, false));
  std::future<int> ending = std::async(std::launch::async, [&] { return second.now(); });
  EXPECT_EQ(first.now() + ending.get(), 0);
}

}  // namespace
}  // namespace trainer::test
