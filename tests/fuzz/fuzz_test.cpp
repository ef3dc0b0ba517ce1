#include <caffe2/serialize/inline_container.h>

#include "checkpoint/snapshot.h"
#include "core/system.h"
#include "fuzz/targets.h"
#include "media/decode.h"
#include "support/paths.h"
#include "support/support.h"

namespace trainer::test {
namespace {

using namespace std::string_literals;

std::vector<std::string> valid_inputs() {
  const TempDir folder;
  save_image(folder / "a.jpg", noise_image({40, 24}, 0));
  for (const char* name : {"a.gif", "a.png", "a.tif"})
    save_image(folder / name, noise_image({5, 3}, 0));
  ask_oracle("weights.tiny_files", {{"folder", folder.path()}});
  Snapshot snapshot;
  snapshot.state.config = {{"model.name", "resnet8"}};
  snapshot.weights = {{"w", at::ones({4, 4})}};
  std::string archive;
  write_snapshot(snapshot, [&](std::string_view part) { archive += part; });
  write_text(folder / "a.pth", archive);
  const auto [pickle, size] =
      caffe2::serialize::PyTorchStreamReader(folder / "a.pth").getRecord("data.pkl");
  return {
      R"(cseed: 1.0
model: {name: 'a', resume: ~/b}
solver:
  lr_noise: [0.1, 0.9]
  sched: tanh
augmentation:
  scale: (0.1, 1)
)",
      "oaugmentation.mean=[0.5, 0.25, 1e-1]",
      "arand-m9-n12-mstd0.5-inc1-mmax99-p0.9",
      "i" + read_text(folder / "a.jpg"),
      "eExif\0\0MM\0*\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0\x06\0\0"s,
      "p" + std::string(static_cast<const char*>(pickle.get()), size),
      "z" + archive,
      "vpath,label\n\"a \"\"b.mp4\",3\r\nc d\t20\t1\n",
      "fimg_{:05d}.jpg",
      "%path,label,drop\n\"'=a.jpg\",\"x, y\",\nb.jpg,,true\npath,label,drop\n",
      "Rpath,split,group,checksum,made_by\n\"'=a.jpg\",train,g,x1,given\nb.jpg,val,g,,given\n",
      "tsep=;\npath;label\r\n\"a \"\"b.jpg\";3.0\r\nc\\d.png;caf\xe9\n",
      "Tpath,tags,split,patient\na.jpg,\"['x', 'y']\",train,1\nb.jpg,x,train,2\na.jpg,z,val,1\n",
      "Fpath;cat;dog\na.jpg;1;-1\nb.jpg;0;\nc.jpg;1.0;no\n",
      "Npath,x,y\na.jpg,1.5,-2e3\nb.jpg,2.25,\nc.jpg,3,0.5\nd.jpg,4,7\n",
      "m\xff\xfe"
      "0\0,\0a\0\n\0"
      "1\0,\0\xe9\0"s,
      R"(j{"labels": [{"file": "a.jpg", "tags": ["x", "y"]}, {"file": "b.jpg", "tags": ["x"], "at": {"z": 1}}]})",
      R"(k{"0": ["n01", "cat"], "1": "dog"})",
      R"(h{"model_type": "dinov2", "architectures": ["Dinov2ForImageClassification"], "id2label": {"0": "a"}, "hidden_size": 384, "mlp_ratio": 4, "use_swiglu_ffn": true,
"size": {"shortest_edge": 256}, "crop_size": [224, 224], "image_mean": [0.4, 0.5, 0.6], "resample": 3})",
      R"(h{"model_type": "resnet", "depths": [3, 4, 6, 3], "hidden_sizes": [256, 512, 1024, 2048], "size": 224, "crop_pct": 0.9})",
      R"(h{"architecture": "resnet18", "label_names": ["a"], "exported_by": "trainer", "task": {"name": "regression", "mean": [1], "std": [2]},
           "model_args": {"img_size": 32, "in_chans": 1}, "pretrained_cfg": {"input_size": [3, 8, 8], "crop_pct": 0.9, "mean": [0.5, 0.5, 0.5]}})",
      "r/x/cat/7\ntrain/cat/7_1.jpg\ntrain/dog/7.png\na/test/cat.7.jpg",
      "L3\nBald Young\na b.jpg  1 -1\nc.jpg -1 -1\nd.jpg  1  1\n",
      "Sid split\n1 1\na b.jpg 0\nc/d.png val\n",
      "G" + read_text(folder / "a.gif"),
      "P" + read_text(folder / "a.png"),
      "I" + read_text(folder / "a.tif"),
      "MP5 # grey\n2 2 1023\n\1\2\3\4\1\2\3\4",
      "ymodel: resnet18\nlr: null\nscale: [0.1, 1]\nopt_kwargs: {a: 1}\n",
      "l" + read_text(folder / "legacy.pth"),
      "s" + read_text(folder / "a.safetensors"),
      "nSuperConvK3BNRELU(3,8,2,1)SuperResK1K5K1(8,16,1,8,2)SuperResIDWE2K7(16,8,2,8,1)"};
}

std::string mutate(std::string input, Rng& rng) {
  for (int edits = rng.between(1, 4); edits > 0 && input.size() > 1; --edits) {
    const auto place = [&] { return 1 + rng.below(std::ssize(input) - 1); };
    const int64_t at = place();
    switch (rng.below(4)) {
      case 0: input[at] = static_cast<char>(rng.below(256)); break;
      case 1: input[at] = input[place()]; break;
      case 2: input.erase(at, rng.between(1, 8)); break;
      default: input.insert(at, input.substr(place(), 8)); break;
    }
  }
  return input;
}

std::vector<std::string> valid_downloads() {
  const TempDir folder;
  ask_oracle("downloads.tiny_files", {{"folder", folder.path()}});
  const std::string heic = read_text(fs::path(kSourceRoot) / "tests/media/samples/7.heic");
  std::vector<std::string> inputs{
      R"(B[{"id": 1, "data": {"image": "s3://b/a%20b.jpg"}, "annotations": [{"result": [{"from_name": "c", "value": {"choices": ["x", "y"]}}]}]},
{"annotation_id": 2, "annotator": 1, "id": 2, "image": "/data/local-files/?d=b.jpg", "c": [{"taxonomy": [["x", "z"]]}]}])",
      R"(O{"samples": [{"_media_type": "image", "filepath": "a.jpg", "tags": ["train"], "t": {"_cls": "Classifications", "classifications": [{"label": "x"}]}},
{"filepath": "b.jpg", "tags": ["test"], "t": {"_cls": "Classification", "label": "y"}}]})",
      R"(Cannotation_id,annotator,c,id,image
1,1,"{""choices"": [""x""]}",1,a.jpg
2,1,y,2,b.jpg
)",
      R"(X<annotations><image name="a.jpg" subset="val"><tag label="x"><attribute name="n">1</attribute></tag></image><image name="b.jpg"><box/></image></annotations>)",
      "Apath   label  note\na.jpg  x y    1.5\nb.jpg  z\nc.jpg  z      2\n",
      R"(Wxl/_rels/workbook.xml.rels
<Relationships><Relationship Id="a" Target="s.xml"/><Relationship Id="b" Type="/sharedStrings" Target="t.xml"/></Relationships>
xl/workbook.xml
<workbook><sheets><sheet name="a" r:id="a"/></sheets></workbook>
xl/t.xml
<sst><si><t>a.jpg</t></si><si><r><t>b.jpg</t></r></si></sst>
xl/s.xml
<worksheet><sheetData><row r="2"><c r="B2" t="s"><v>0</v></c><c><is><t>x</t></is></c></row><row><c r="B3" t="s"><v>1</v></c></row></sheetData><mergeCells><mergeCell ref="C2:C3"/></mergeCells></worksheet>)",
      "Z" + read_text(folder / "a.zip"),
      "V" + heic};
  if (kReadsParquet) inputs.push_back("Q" + read_text(folder / "a.parquet"));
  if (kReadsHeic) inputs.push_back("H" + heic);
  return inputs;
}

void mutate_each(const std::vector<std::string>& inputs, int times) {
  Rng rng = test_rng(0);
  for (const std::string& input : inputs) {
    ASSERT_TRUE(feed_parser(input)) << input[0];
    // Seeds for the coverage-guided fuzzer.
    if (const auto corpus = environment_variable("TRAINER_CORPUS"))
      write_text(fs::path(*corpus) / input.substr(0, 1), input);
    int refused = 0;
    for (int i = 0; i < times; ++i) {
      const std::string mutated = mutate(input, rng);
      ASSERT_NO_THROW(refused += feed_parser(mutated) ? 0 : 1) << testing::PrintToString(mutated);
    }
    EXPECT_GT(refused, times / 20) << input[0];
  }
}

TEST(Fuzz, MutatedInputIsAcceptedOrRefusedButNeverCrashes) { mutate_each(valid_inputs(), 2000); }

TEST(Fuzz, MutatedDownloadsAreAcceptedOrRefusedButNeverCrash) {
  mutate_each(valid_downloads(), 500);
}

TEST(Fuzz, PicklesThatNestOrContainThemselvesAreRefused) {
  std::string doubling = "p]q\0"s;
  for (int i = 0; i < 60; ++i) doubling += "h\0\x86q\0"s;
  EXPECT_TRUE(feed_parser("p]."));
  EXPECT_FALSE(feed_parser(doubling + '.'));
  EXPECT_FALSE(feed_parser("p]q\0h\0a."s));
  EXPECT_FALSE(feed_parser("pN" + std::string(500000, '\x85') + '.'));
}

}  // namespace
}  // namespace trainer::test
