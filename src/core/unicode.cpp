#include "core/unicode.h"

#include <unicode/bytestream.h>
#include <unicode/normalizer2.h>

#include "trainer/core/error.h"

namespace trainer {
namespace {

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

std::string compose_text(std::string_view text) {
  return normalized(text, icu::Normalizer2::getNFCInstance);
}

std::string fold_text(std::string_view text) {
  return normalized(text, icu::Normalizer2::getNFKCCasefoldInstance);
}

}  // namespace trainer
