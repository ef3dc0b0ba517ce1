#include "trainer/core/encoding.h"

#include <fmt/std.h>
#include <spdlog/spdlog.h>
#include <unicode/unistr.h>
#include <unicode/ustring.h>

#include "core/stand_ins.h"
#include "trainer/core/error.h"

namespace trainer {
namespace {

// Null for UTF-8. UTF-16 need not have a byte order mark, as its first letter has a zero byte.
const char* charset_of(std::string_view bytes, const std::filesystem::path& origin) {
  if (bytes.starts_with("\xfe\xff") || bytes.starts_with('\0')) return "UTF-16BE";
  if (bytes.starts_with("\xff\xfe") || bytes.find('\0') == 1) return "UTF-16LE";
  UErrorCode status = U_ZERO_ERROR;
  u_strFromUTF8(nullptr, 0, nullptr, std::to_address(bytes.begin()),
                static_cast<int32_t>(bytes.size()), &status);
  if (status != U_INVALID_CHAR_FOUND || bytes.find('\0') != std::string_view::npos) return nullptr;
  spdlog::warn("{} is not UTF-8, so it is read as Windows-1252", origin);
  return "windows-1252";
}

}  // namespace

std::string decode_text(std::string_view bytes, const std::filesystem::path& origin) {
  if (const auto stand_in = describe_stand_in(bytes))
    throw InputError("cannot read {}: {}", origin, *stand_in);
  std::string text;
  if (const char* charset = charset_of(bytes, origin)) {
    icu::UnicodeString(std::to_address(bytes.begin()), static_cast<int32_t>(bytes.size()), charset)
        .toUTF8String(text);
  } else {
    text = bytes;
  }
  if (text.find('\0') != std::string::npos)
    throw InputError("{} is not a text file; save it as UTF-8 text, or a table as CSV", origin);

  size_t kept = 0;
  for (size_t i = text.starts_with("\xef\xbb\xbf") ? 3 : 0; i < text.size(); ++i) {
    if (text[i] != '\r' || text[i + 1] != '\n') text[kept++] = text[i] == '\r' ? '\n' : text[i];
  }
  text.resize(kept);
  return text;
}

}  // namespace trainer
