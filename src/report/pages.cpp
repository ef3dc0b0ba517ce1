#include "report/pages.h"

#include <openssl/evp.h>
#include <spdlog/spdlog.h>
#include <cmath>

#include "core/error.h"
#include "core/resources.h"
#include "core/text.h"
#include "dataset/corrections.h"
#include "media/decode.h"
#include "trainer/media/resize.h"

namespace trainer {

Json Labelling::describe() const {
  Json rows = Json::array();
  try {
    for (const Correction& row :
         corrections.empty() ? std::vector<Correction>{} : read_corrections(corrections))
      rows.push_back({row.path, row.label, row.drops});
  } catch (const InputError& error) {
    spdlog::warn("the page lacks the earlier corrections: {}", error.what());
  }
  return {{"kind",
           kind == LabelKind::kClass ? "class" : (kind == LabelKind::kTags ? "tags" : "numbers")},
          {"classes", classes},
          {"root", data_root.empty()
                       ? ""
                       : to_valid_utf8((fs::absolute(data_root) / "").lexically_normal().native())},
          {"rows", rows}};
}

std::string thumbnail(const std::function<Image(int64_t)>& picture, int64_t index) {
  constexpr double kMostPixels = 448 * 448;
  Image whole;
  try {
    whole = picture(index);
  } catch (const InputError&) {
    return "";
  }
  const double scale =
      std::min(1.0, std::sqrt(kMostPixels / static_cast<double>(whole.size().area())));
  const auto scaled = [&](int side) { return std::clamp(static_cast<int>(side * scale), 1, 4096); };
  const Size size{scaled(whole.width()), scaled(whole.height())};
  const std::vector<uint8_t> jpeg =
      encode_image(resize(whole, size, Rect::whole(size), Interpolation::kBicubic), ".jpg");
  std::string base64(4 * (jpeg.size() / 3 + 1) + 1, '\0');
  base64.resize(EVP_EncodeBlock(reinterpret_cast<uint8_t*>(base64.data()), jpeg.data(),
                                static_cast<int>(jpeg.size())));
  return base64;
}

void write_page(const fs::path& file, const char* script, const Json& data) {
  // Without a '<', no name can end the element that holds the data.
  std::string text;
  for (const char c : data.dump()) text += c == '<' ? std::string("\\u003c") : std::string(1, c);
  std::string page(resources().at("src/report/frame.html"));
  const auto fill = [&](std::string_view place, std::string_view content) {
    page.replace(page.find(place), place.size(), content);
  };
  fill("@STYLE@", resources().at("src/report/style.css"));
  fill("@DRAWING@", resources().at("src/report/drawing.js"));
  fill("@LABELLING@", resources().at("src/report/labelling.js"));
  fill("@SCRIPT@", resources().at(script));
  fill("@DATA@", text);  // last, as it may hold any of those words
  write_atomically(file, page);
}

}  // namespace trainer
