#include "report/review.h"

#include <openssl/evp.h>

#include "trainer/core/error.h"
#include "trainer/core/text.h"
#include "trainer/media/decode.h"
#include "trainer/media/resize.h"

namespace trainer {
namespace {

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

}  // namespace

void write_review(const fs::path& folder, int epoch, const Json& review,
                  const std::function<std::string(int64_t)>& name,
                  const std::function<Image(int64_t)>& picture) {
  Json saved{{"epoch", epoch}};
  saved.update(review);
  for (Json& mistake : saved["mistakes"]) {
    const int64_t sample = mistake["sample"];
    mistake.erase("sample");
    mistake["path"] = to_valid_utf8(name(sample));
    try {
      mistake["jpeg"] = thumbnail(picture(sample));
    } catch (const InputError&) {
      mistake["jpeg"] = "";  // the file has just gone
    }
  }
  write_atomically(folder / "mistakes.json", saved.dump() + '\n');
}

}  // namespace trainer
