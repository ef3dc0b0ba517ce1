#include "core/archives/archive.h"
#include "support/download.h"
#include "support/paths.h"

// Pictures inside zip, Parquet and tar files.

namespace trainer::test {
namespace {

TEST(Packed, AZipFileIsAFolderHoweverItWasWritten) {
  const TempDir root;
  ask_oracle("downloads.odd_zips", {{"folder", root.path()}});
  for (const char* name : {"stored.zip", "deflated.zip", "streamed.zip"}) {
    EXPECT_THAT(find_files(root / name), ElementsAre("größe/a b.jpg", "größe/empty.jpg")) << name;
    EXPECT_EQ(read_file(root / name / "größe/a b.jpg", SIZE_MAX), std::string(100'000, 'x'));
    EXPECT_EQ(read_part(root / name / "größe/a b.jpg", 99'998, 2), "xx");
    EXPECT_EQ(read_file(root / name / "größe/empty.jpg", 0), "");
    EXPECT_THAT(refusal([&] { read_file(root / name / "größe/a b.jpg", 9); }), HasSubstr("limit"));
    EXPECT_TRUE(is_folder(root / name / "größe"));
    EXPECT_FALSE(is_file(root / name / "größe/other.jpg"));
  }
  EXPECT_THAT(refusal([&] { read_file(root / "bzip2.zip/größe/a b.jpg", SIZE_MAX); }),
              HasSubstr("Unpack"));
  write_text(root / "stored.zip", read_text(root / "stored.zip").substr(0, 5000));
  EXPECT_THAT(refusal([&] { find_files(root / "stored.zip"); }), HasSubstr("not a whole zip"));
}

TEST(Packed, InitFindsInAZipFileWhatItFindsUnpacked) {
  const std::vector<std::function<void(Download&)>> layouts{
      [](Download& loose) {
        loose.pictures("set/train/{0}/{1}.jpg");
        loose.pictures("set/test/{0}/{1}.jpg", {"cat", "dog"}, 4);
      },
      [](Download& loose) {
        loose.pictures("{0}/{1}.jpg");
        loose.pictures("val/{0}/{1}.jpg", {"cat", "dog"}, 4);
      },
      [](Download& loose) {
        loose.table("meta/train.csv", "id,kind", "{3},{0}", loose.pictures("pics/a{1}.jpg"));
      }};
  for (const auto& lay_out : layouts) {
    Download loose;
    lay_out(loose);
    const Download packed;
    ask_oracle("downloads.zip_folder",
               {{"folder", loose.data()}, {"file", packed.data() / "archive.zip"}});
    packed.put("preview.jpg", noise_image({16, 12}, 99));
    EXPECT_EQ(packed.reading(), loose.reading());
    EXPECT_EQ(packed.labels(), loose.labels());
    // Beside its unpacked form, it is not read again.
    fs::copy(packed.data() / "archive.zip", loose.data());
    EXPECT_EQ(loose.reading(), packed.reading());
  }
}

TEST(Packed, ZipFilesMayBeClassesOrLieBesideTheirTable) {
  Download loose;
  const auto files = loose.pictures("{0}/{1}.jpg");
  const Download packed;
  for (const std::string name : {"cat", "dog"})
    ask_oracle("downloads.zip_folder",
               {{"folder", loose.data() / name}, {"file", packed.data() / (name + ".zip")}});
  EXPECT_EQ(packed.labels(), Download::labels_of(files));
  packed.table("labels.csv", "file,label", "{2},{1}.5", files);
  EXPECT_EQ(packed.labels()["9.jpg"], "9.5");
}

TEST(Packed, EveryRowOfAParquetFileIsReadAloneWithTheBytesThatArrowWrote) {
  if (!kReadsParquet) GTEST_SKIP() << "built without Arrow";
  const TempDir root;
  ask_oracle("downloads.parquet_of_every_kind", {{"folder", root.path()}});
  std::vector<std::string> names = names_in(root.path());
  std::erase(names, "rows");
  ASSERT_EQ(names.size(), 20);
  for (const std::string& name : names) {
    const std::shared_ptr<const Archive> archive = Archive::open(root / name);
    ASSERT_EQ(archive->files().size(), 41) << name;
    EXPECT_EQ(archive->files().back().path, "");
    for (const PackedFile& row : std::span(archive->files()).first(40)) {
      ASSERT_TRUE(read_file(root / name / row.path, SIZE_MAX) ==
                  read_text(root / "rows" / row.path))
          << name << row.path;
      if (name.starts_with("snappy")) EXPECT_LT(row.unpacked_size, row.size + (2 << 16));
    }
  }
}

TEST(Packed, AHubsParquetFilesGiveShardsSplitsAndLabelsOfEachTask) {
  if (!kReadsParquet) GTEST_SKIP() << "built without Arrow";
  const Download hub;
  ask_oracle("downloads.hub_data_set", {{"folder", hub.data()}});
  const Words classes{"data_loader.label_columns=[kind]"};
  EXPECT_EQ(hub.reading(classes), "classification: cat,dog; 16+6+0");
  EXPECT_EQ(hub.labels(classes)["train-00001-of-00002_3.jpg"], "dog");
  EXPECT_EQ(hub.reading(), "multilabel: in,out,wet; 16+6+4");
  EXPECT_EQ(hub.labels({"task=regression"})["train-00000-of-00002_2.jpg"], "3.5");

  const fs::path shard = hub.data() / "data/train-00001-of-00002.parquet";
  write_text(shard, read_text(shard).substr(0, 999));
  EXPECT_THAT(hub.refused(), HasSubstr("cannot read the Parquet file " + shard.string()));
}

TEST(Packed, WebDatasetsKeysMayComeAgain) {
  const Download shards;
  ask_oracle("downloads.repeated_keys", {{"folder", shards.data()}});
  const DataSpec spec = data_spec(shards.config());
  const SampleList list = index_source(spec, Sources(spec).require(Split::kTrain)).samples;
  ASSERT_EQ(list.paths.size(), 16);
  for (int i = 0; i < 16; ++i) EXPECT_EQ(list.read(i).back(), '0' + list.labels[i]);
}

}  // namespace
}  // namespace trainer::test
