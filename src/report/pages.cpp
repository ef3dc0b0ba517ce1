#include "report/pages.h"

#include <openssl/evp.h>

#include "core/error.h"
#include "core/resources.h"
#include "media/decode.h"
#include "trainer/media/resize.h"

namespace trainer {

std::string thumbnail(const std::function<Image(int64_t)>& picture, int64_t index) {
  constexpr int kHeight = 128;
  Image whole;
  try {
    whole = picture(index);
  } catch (const InputError&) {
    return "";
  }
  const int height = std::min(whole.height(), kHeight);
  const Size size{static_cast<int>(std::clamp<int64_t>(
                      int64_t{whole.width()} * height / whole.height(), 1, 4096)),
                  height};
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
  fill("@SCRIPT@", resources().at(script));
  fill("@DATA@", text);  // last, as it may hold any of those words
  write_atomically(file, page);
}

}  // namespace trainer
