// The page itself is page.html, which draws the JSON that is put into it here.

#include "trainer/report/html.h"

#include <openssl/evp.h>

#include <algorithm>
#include <map>

#include "trainer/core/error.h"
#include "trainer/core/resources.h"
#include "trainer/core/text.h"
#include "trainer/media/decode.h"
#include "trainer/media/resize.h"
#include "trainer/report/results.h"

namespace trainer {
namespace {

constexpr size_t kMistakesShown = 24;
constexpr int kThumbnailHeight = 128;

std::string thumbnail(const Image& picture) {
  const int height = std::min(picture.height(), kThumbnailHeight);
  const Size size{std::max(picture.width() * height / picture.height(), 1), height};
  const std::vector<uint8_t> jpeg =
      encode_image(resize(picture, size, Rect::whole(size), Interpolation::kBicubic), ".jpg");
  std::string base64(4 * (jpeg.size() / 3 + 1) + 1, '\0');
  base64.resize(EVP_EncodeBlock(reinterpret_cast<uint8_t*>(base64.data()), jpeg.data(),
                                static_cast<int>(jpeg.size())));
  return base64;
}

Json mistakes_of(const fs::path& folder, int epoch) {
  if (!fs::exists(folder / "mistakes.json")) return nullptr;
  Json saved = Json::parse(read_file(folder / "mistakes.json", 1 << 30), nullptr,
                           /*allow_exceptions=*/false);
  return saved.contains("epoch") && saved["epoch"] == epoch ? saved : Json();
}

}  // namespace

void write_mistakes(const fs::path& folder, int epoch, const ScoredSamples& samples) {
  std::map<std::pair<int64_t, int64_t>, int64_t> counts;
  std::vector<int64_t> wrong;
  for (int64_t i = 0; i < std::ssize(samples.guesses); ++i) {
    const Guess& guess = samples.guesses[i];
    if (guess.label < 0 || std::isnan(guess.probability)) continue;
    ++counts[{samples.label(i), guess.label}];
    if (guess.label != samples.label(i)) wrong.push_back(i);
  }
  Json saved{{"epoch", epoch}, {"confusions", Json::array()}, {"mistakes", Json::array()}};
  for (const auto& [pair, count] : counts)
    saved["confusions"].push_back({pair.first, pair.second, count});
  std::ranges::stable_sort(wrong, std::greater{},
                           [&](int64_t i) { return samples.guesses[i].probability; });
  for (const int64_t i : std::span(wrong).first(std::min(wrong.size(), kMistakesShown))) {
    Json mistake{{"path", to_valid_utf8(samples.name(i))},
                 {"label", samples.label(i)},
                 {"prediction", samples.guesses[i].label},
                 {"probability", samples.guesses[i].probability}};
    try {
      mistake["jpeg"] = thumbnail(samples.picture(i));
    } catch (const InputError&) {
      mistake["jpeg"] = "";  // the file has just gone
    }
    saved["mistakes"].push_back(mistake);
  }
  write_atomically(folder / "mistakes.json", saved.dump() + '\n');
}

void write_report(const fs::path& folder, const ReportedRun& run) {
  const Json data{{"title", to_valid_utf8(fs::weakly_canonical(folder).filename().string())},
                  {"model", run.model},
                  {"epochs", metric_rows(run.history)},
                  {"best", best_scores(run.best, run.classes)},
                  {"errors", mistakes_of(folder, run.best.epoch)}};
  // Without a '<', no name can end the element that holds the data.
  std::string text;
  for (const char c : data.dump()) text += c == '<' ? std::string("\\u003c") : std::string(1, c);
  constexpr std::string_view kPlace = "@DATA@";
  std::string page(resources().at("src/report/page.html"));
  write_atomically(folder / "report.html", page.replace(page.find(kPlace), kPlace.size(), text));
}

}  // namespace trainer
