#include "core/encoding.h"

#include <fmt/std.h>
#include <spdlog/spdlog.h>
#include <unicode/bytestream.h>
#include <unicode/normalizer2.h>
#include <unicode/unistr.h>
#include <unicode/ustring.h>

#include "core/error.h"
#include "core/placeholders.h"

namespace trainer {
namespace {

// Null for UTF-8. UTF-16 need not have a byte order mark, as its first letter has a zero byte.
// ICU's own detector goes by the frequency of letters, and takes "standing in the café" in UTF-8
// for Latin-1.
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

std::string normalized(std::string_view text, const icu::Normalizer2* (*form)(UErrorCode&)) {
  UErrorCode status = U_ZERO_ERROR;
  const icu::Normalizer2* normalizer = form(status);
  if (normalizer == nullptr) throw Error("ICU lacks its data: {}", u_errorName(status));
  std::string result;
  icu::StringByteSink<std::string> sink(&result);
  normalizer->normalizeUTF8(0, text, sink, nullptr, status);
  return result;
}

}  // namespace

std::string decode_text(std::string_view bytes, const std::filesystem::path& origin) {
  if (const auto stand_in = describe_placeholder(bytes))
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

std::string compose_text(std::string_view text) {
  return normalized(text, icu::Normalizer2::getNFCInstance);
}

std::string fold_text(std::string_view text) {
  return normalized(text, icu::Normalizer2::getNFKCCasefoldInstance);
}

}  // namespace trainer
