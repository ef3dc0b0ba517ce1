#include "pretrained/hub/http.h"

#include <curl/curl.h>

#include <array>
#include <memory>

#include "core/error.h"
#include "core/system.h"
#include "core/text.h"
#include "pretrained/hub/certificates.h"

namespace trainer {
namespace {

using Handle = std::unique_ptr<CURL, decltype(&curl_easy_cleanup)>;

void choose_certificates(CURL* curl) {
  if (const auto folder = environment_variable("SSL_CERT_DIR"))
    curl_easy_setopt(curl, CURLOPT_CAPATH, folder->c_str());
  for (const char* name : {"REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "SSL_CERT_FILE"}) {
    if (const auto bundle = environment_variable(name)) {
      curl_easy_setopt(curl, CURLOPT_CAINFO, bundle->c_str());
      return;
    }
  }
  // A libcurl from conda or in the wheel knows only the bundle of the place where it was built.
  const char* built_in = nullptr;
  curl_easy_getinfo(curl, CURLINFO_CAINFO, &built_in);
  std::string pem = trusted_certificates(
      environment_variable("TRAINER_CA_BUNDLE").value_or(built_in != nullptr ? built_in : ""));
  curl_blob blob{pem.data(), pem.size(), CURL_BLOB_COPY};
  if (!pem.empty()) curl_easy_setopt(curl, CURLOPT_CAINFO_BLOB, &blob);
}

Handle open_handle(const HttpRequest& request, const char* timeout_variable) {
  Handle handle(curl_easy_init(), curl_easy_cleanup);
  CURL* curl = handle.get();
  if (curl == nullptr) throw Error("cannot start libcurl");
  const long patience =
      parse_number<int>(environment_variable(timeout_variable).value_or("")).value_or(20);
  curl_easy_setopt(curl, CURLOPT_URL, request.url.c_str());
  curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https");
  curl_easy_setopt(curl, CURLOPT_USERAGENT, "trainer");
  curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, patience);
  curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, patience);
  curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
  if (!request.bearer_token.empty()) {
    curl_easy_setopt(curl, CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
    curl_easy_setopt(curl, CURLOPT_XOAUTH2_BEARER, request.bearer_token.c_str());
  }
  choose_certificates(curl);
  return handle;
}

int status_of(CURL* curl) {
  long status = 0;
  curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
  return static_cast<int>(status);
}

HttpResponse perform(CURL* curl) {
  std::array<char, CURL_ERROR_SIZE> detail{};
  curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, detail.data());
  const CURLcode code = curl_easy_perform(curl);
  curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, nullptr);

  HttpResponse response;
  response.status = status_of(curl);
  if (code != CURLE_OK)
    response.failure = detail[0] != '\0' ? detail.data() : curl_easy_strerror(code);
  const char* redirect = nullptr;
  curl_easy_getinfo(curl, CURLINFO_REDIRECT_URL, &redirect);
  if (redirect != nullptr) response.redirect = redirect;
  for (curl_header* header = nullptr;
       (header = curl_easy_nextheader(curl, CURLH_HEADER, -1, header)) != nullptr;) {
    response.headers[to_lower(header->name)] = header->value;
  }
  return response;
}

}  // namespace

HttpResponse http_head(const HttpRequest& request) {
  const Handle handle = open_handle(request, "HF_HUB_ETAG_TIMEOUT");
  curl_easy_setopt(handle.get(), CURLOPT_NOBODY, 1L);
  return perform(handle.get());
}

HttpResponse http_get(const HttpRequest& request, const BodySink& sink) {
  const Handle handle = open_handle(request, "HF_HUB_DOWNLOAD_TIMEOUT");
  CURL* curl = handle.get();
  auto receive = [&](std::string_view part) {
    const int status = status_of(curl);
    return status / 100 == 2 && sink(status, part);
  };
  const curl_write_callback forward = [](char* data, size_t /*one*/, size_t count, void* target) {
    return (*static_cast<decltype(receive)*>(target))({data, count}) ? count : 0;
  };
  curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, forward);
  curl_easy_setopt(curl, CURLOPT_WRITEDATA, &receive);
  curl_easy_setopt(curl, CURLOPT_FOLLOWLOCATION, 1L);
  if (request.url.starts_with("https:"))
    curl_easy_setopt(curl, CURLOPT_REDIR_PROTOCOLS_STR, "https");
  if (request.offset > 0)
    curl_easy_setopt(curl, CURLOPT_RANGE, fmt::format("{}-", request.offset).c_str());
  return perform(curl);
}

}  // namespace trainer
