#include <set>

#include "core/text.h"
#include "support/support.h"

namespace trainer::test {
namespace {

TEST(Rng, EveryPartOfTheKeyMatters) {
  const std::set<uint64_t> firsts{
      Rng(1, Purpose::kSample, {2, 3}).bits(), Rng(2, Purpose::kSample, {2, 3}).bits(),
      Rng(1, Purpose::kErase, {2, 3}).bits(),  Rng(1, Purpose::kSample, {3, 2}).bits(),
      Rng(1, Purpose::kSample, {2, 4}).bits(), Rng(1, Purpose::kSample, {2}).bits()};
  EXPECT_EQ(firsts.size(), 6);
  EXPECT_EQ(Rng(1, Purpose::kSample, {2, 3}).bits(), Rng(1, Purpose::kSample, {2, 3}).bits());
}

TEST(Rng, DistributionsHaveTheirMoments) {
  const auto check = [](const std::function<double(Rng&)>& draw, double mean, double variance) {
    std::vector<double> values(40000);
    // One draw from each of many neighbouring keys, which is how the loader uses them.
    for (int64_t i = 0; i < std::ssize(values); ++i) {
      Rng rng(0, Purpose::kSample, {0, i});
      values[i] = draw(rng);
    }
    EXPECT_NEAR(at::tensor(values).mean().item<double>(), mean, 0.02 * std::sqrt(variance));
    EXPECT_NEAR(at::tensor(values).var().item<double>(), variance, 0.03 * variance);
  };
  check([](Rng& rng) { return rng.uniform(2, 4); }, 3, 1.0 / 3);
  check([](Rng& rng) { return rng.between(1, 6); }, 3.5, 35.0 / 12);
  check([](Rng& rng) { return rng.normal(1, 2); }, 1, 4);
  check([](Rng& rng) { return rng.permutation(4)[3]; }, 1.5, 1.25);
  for (const double alpha : {1e-4, 0.2, 1.0, 8.0}) {
    check([=](Rng& rng) { return rng.beta(alpha); }, 0.5, 1 / (4 * (2 * alpha + 1)));
  }
}

TEST(Text, NaturalOrderIgnoresCaseAndReadsNumbers) {
  std::vector<std::string> names{"Zebra", "10", "apple", "2",     "a10b",
                                 "a9b",   "1",  "a",     "a009c", "99999999999999999999999"};
  std::ranges::sort(names, natural_less);
  EXPECT_THAT(names, ElementsAre("1", "2", "10", "99999999999999999999999", "a", "a9b", "a009c",
                                 "a10b", "apple", "Zebra"));
}

TEST(Text, EscapesOnlyWhatIsNotUtf8) {
  EXPECT_EQ(to_valid_utf8("größe 猫 🐈"), "größe 猫 🐈");
  EXPECT_EQ(to_valid_utf8("caf\xe9 \xed\xa0\x80 \xc0\xaf"), "caf\\xe9 \\xed\\xa0\\x80 \\xc0\\xaf");
}

TEST(Text, FormatsForPeople) {
  EXPECT_EQ(format_duration(67.4), "1:07");
  EXPECT_EQ(format_duration(11100), "3:05:00");
  EXPECT_EQ(format_count(11'689'512), "11.69M");
}

TEST(Files, AnUncommittedWriteLeavesTheOldContentAndNoLitter) {
  const TempDir folder;
  write_atomically(folder / "file", "old");
  AtomicFile(folder / "file").write("new");
  EXPECT_EQ(read_text(folder / "file"), "old");
  EXPECT_THAT(names_in(folder.path()), ElementsAre("file"));
}

TEST(Files, ReplacingAFileLeavesItsLinksAlone) {
  const TempDir folder;
  write_atomically(folder / "a", "old");
  link_or_copy(folder / "a", folder / "b");
  link_or_copy(folder / "a", folder / "b");
  fs::create_hard_link(folder / "b", folder / ".a.tmp");  // as a crash may leave it
  write_atomically(folder / "a", "new");
  EXPECT_EQ(read_text(folder / "b"), "old");
  EXPECT_THAT(names_in(folder.path()), ElementsAre("a", "b"));
}

TEST(Files, RefusesWhatIsTooLargeOrNoFile) {
  const TempDir folder;
  write_text(folder / "file", "12345");
  EXPECT_THAT(refusal([&] { read_file(folder / "file", 4); }), HasSubstr("limit"));
  EXPECT_THAT(refusal([&] { read_file(folder.path(), 4); }), HasSubstr("not a file"));
}

}  // namespace
}  // namespace trainer::test
