#include "trainer/core/encoding.h"

#include <fmt/std.h>
#include <spdlog/spdlog.h>

#include "trainer/core/error.h"
#include "trainer/core/text.h"

namespace trainer {
namespace {

std::u16string from_utf16(std::string_view bytes, bool big_endian) {
  std::u16string units;
  for (size_t i = 0; i + 1 < bytes.size(); i += 2) {
    const auto high = static_cast<uint8_t>(bytes[big_endian ? i : i + 1]);
    units += static_cast<char16_t>(high << 8 | static_cast<uint8_t>(bytes[big_endian ? i + 1 : i]));
  }
  return units;
}

std::u16string from_windows_1252(std::string_view bytes) {
  constexpr std::u16string_view kFrom128 = u"€?‚ƒ„…†‡ˆ‰Š‹Œ?Ž??‘’“”•–—˜™š›œ?žŸ";
  std::u16string units;
  for (const unsigned char byte : bytes)
    units += byte / 32 == 4 ? kFrom128[byte % 32] : char16_t{byte};
  return units;
}

// Empty if half of a surrogate pair is missing.
std::string to_utf8(const std::u16string& units) {
  try {
    const std::u8string text = std::filesystem::path(units).u8string();
    return {text.begin(), text.end()};
  } catch (const std::filesystem::filesystem_error&) {
    return {};
  }
}

}  // namespace

std::string decode_text(std::string_view bytes, const std::filesystem::path& origin) {
  const auto zero_at = [&](size_t at) { return bytes.size() > at && bytes[at] == '\0'; };
  const bool big_endian = bytes.starts_with("\xfe\xff") || zero_at(0);
  std::string text(bytes);
  if (big_endian || bytes.starts_with("\xff\xfe") || zero_at(1)) {
    text = to_utf8(from_utf16(bytes, big_endian));
  } else if (bytes.find('\0') == std::string_view::npos && to_valid_utf8(bytes) != bytes) {
    spdlog::warn("{} is not UTF-8, so it is read as Windows-1252", origin);
    text = to_utf8(from_windows_1252(bytes));
  }
  if (text.find('\0') != std::string::npos || text.empty() != bytes.empty())
    throw InputError("{} is not a text file; save it as UTF-8 text, or a table as CSV", origin);

  std::string lines;
  lines.reserve(text.size());
  for (size_t i = text.starts_with("\xef\xbb\xbf") ? 3 : 0; i < text.size(); ++i) {
    if (text[i] != '\r' || text[i + 1] != '\n') lines += text[i] == '\r' ? '\n' : text[i];
  }
  return lines;
}

}  // namespace trainer
