#include "pretrained/hub/download.h"

#include <openssl/evp.h>
#include <spdlog/spdlog.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <thread>

#include "checkpoint/formats.h"
#include "core/error.h"
#include "core/json.h"
#include "core/placeholders.h"
#include "core/text.h"
#include "report/progress.h"

namespace trainer {
namespace {

constexpr int kAttempts = 5;
constexpr int kLongestWait = 600;
constexpr int kMaxRedirects = 5;
constexpr int64_t kMaxBytes = int64_t{64} << 30;

// A fault that the next attempt may not meet.
class TransientError : public Error {
 public:
  using Error::Error;
  /// How long the server asked us to wait.
  int seconds = 0;
};

// From Retry-After, or from the hub's own header, such as RateLimit: "api";r=0;t=55.
int seconds_to_wait(const HttpResponse& response) {
  std::string_view text;
  if (const auto found = response.headers.find("retry-after"); found != response.headers.end())
    text = found->second;
  if (const auto found = response.headers.find("ratelimit");
      found != response.headers.end() && matches(found->second, "*r=0;*t=*"))
    text = std::string_view(found->second).substr(found->second.rfind("t=") + 2);
  return std::clamp(parse_number<int>(trim(text)).value_or(0), 0, kLongestWait);
}

template <class Attempt>
auto retrying(const std::string& url, const Attempt& attempt) {
  for (int made = 1;; ++made) {
    try {
      return attempt();
    } catch (const TransientError& fault) {
      if (made == kAttempts) {
        throw Error(
            "cannot download {} in {} attempts: {}. Without a network, copy the file and set "
            "model.pretrained_path",
            url, kAttempts, fault.what());
      }
      const int wait = 1000 * fault.seconds + (125 << made);
      spdlog::warn("{}: {}; trying again in {:.1f} s", url, fault.what(), wait / 1e3);
      std::this_thread::sleep_for(std::chrono::milliseconds(wait));
    }
  }
}

std::string header_of(const HttpResponse& response, const char* name) {
  const auto found = response.headers.find(name);
  return found == response.headers.end() ? "" : found->second;
}

// The status, with the hub's own words for it.
std::string refusal_in(const HttpResponse& response) {
  std::string reason = header_of(response, "x-error-message").substr(0, 300);
  std::erase_if(reason, [](unsigned char c) { return std::isprint(c) == 0; });
  return fmt::format("status {}{}", response.status,
                     reason.empty() ? "" : fmt::format(" (\"{}\")", reason));
}

bool is_denial(const HttpResponse& response) {
  return response.status == 401 || response.status == 403;
}

void check(const HttpResponse& response, const std::string& url) {
  const int status = response.status;
  if (status >= 500 || status == 408 || status == 429) {
    TransientError fault("the server answers with status {}", status);
    fault.seconds = seconds_to_wait(response);
    throw std::move(fault);
  }
  if (header_of(response, "x-error-code") == "GatedRepo") {
    throw InputError(
        "{} is gated, and refused with {}: accept its terms on the hub, and set that account's "
        "HF_TOKEN",
        url, refusal_in(response));
  }
  if (is_denial(response)) {
    throw InputError(
        "{} is refused with {}: it needs a valid HF_TOKEN or link that may read it, or does not "
        "exist",
        url, refusal_in(response));
  }
  if (status >= 400) throw InputError("{} is refused with {}", url, refusal_in(response));
  if (!response.failure.empty()) throw TransientError("{}", response.failure);
}

std::string_view origin_of(std::string_view url) {
  return url.substr(0, url.find('/', url.find("//") + 2));
}

std::string file_name_in(HttpResponse& response, const char* header, const std::string& url) {
  std::string value = response.headers[header];
  if (value.starts_with("W/")) value.erase(0, 2);
  std::erase(value, '"');
  const auto is_plain = [](unsigned char c) { return std::isalnum(c) != 0 || c == '-'; };
  if (value.empty() || value.size() > 128 || !std::ranges::all_of(value, is_plain)) {
    throw InputError(
        "{} does not answer like the Hugging Face hub: it has no valid {} header. Check "
        "HF_ENDPOINT and any proxy",
        url, header);
  }
  return value;
}

std::string digest(const EVP_MD* kind, std::string_view prefix, std::string_view bytes) {
  const std::unique_ptr<EVP_MD_CTX, decltype(&EVP_MD_CTX_free)> context(EVP_MD_CTX_new(),
                                                                        EVP_MD_CTX_free);
  std::array<unsigned char, EVP_MAX_MD_SIZE> sum{};
  unsigned length = 0;
  EVP_DigestInit(context.get(), kind);
  for (const std::string_view part : {prefix, bytes})
    EVP_DigestUpdate(context.get(), part.data(), part.size());
  EVP_DigestFinal(context.get(), sum.data(), &length);
  std::string hex;
  for (unsigned i = 0; i < length; ++i) hex += fmt::format("{:02x}", sum[i]);
  return hex;
}

// A mirror may have tags of another kind, which leaves only the size to check.
bool is_intact(const fs::path& file, const RemoteFile& expected) {
  const MappedFile mapped(file);
  const std::string_view bytes = mapped.bytes();
  if (expected.size && *expected.size != std::ssize(bytes)) return false;
  if (expected.etag.size() == 64) return digest(EVP_sha256(), "", bytes) == expected.etag;
  return expected.etag.size() != 40 ||
         digest(EVP_sha1(), fmt::format("blob {}{}", bytes.size(), '\0'), bytes) == expected.etag;
}

void append_rest(HttpRequest& request, const RemoteFile& expected, const fs::path& partial) {
  const std::unique_ptr<FILE, int (*)(FILE*)> file(std::fopen(partial.c_str(), "ab"), std::fclose);
  if (!file) throw Error("cannot write {}: {}", partial, std::strerror(errno));
  int64_t have = request.offset = static_cast<int64_t>(fs::file_size(partial));
  const int64_t most = expected.size.value_or(kMaxBytes);
  if (have >= most) return;

  ProgressBar bar("downloading", std::max<int64_t>(most >> 10, 1), expected.size.has_value());
  int error = 0;
  const HttpResponse response = http_get(request, [&](int status, std::string_view part) {
    if (status != 206 && std::exchange(request.offset, 0) > 0) {  // the server starts over
      have = 0;
      if (ftruncate(fileno(file.get()), 0) != 0) error = errno;
    }
    have += std::ssize(part);
    if (std::fwrite(part.data(), 1, part.size(), file.get()) != part.size()) error = errno;
    if (bar.due()) bar.draw(have >> 10, "KiB");
    return error == 0 && have <= most;
  });
  if (error == 0 && (std::fflush(file.get()) != 0 || fsync(fileno(file.get())) != 0)) error = errno;
  if (error != 0) throw Error("cannot write {}: {}", partial, std::strerror(error));
  if (have <= most && response.status != 416) check(response, request.url);
}

// A large file's redirect to storage describes it; others, as after a renaming, lead on.
bool is_linked(const HttpResponse& response) { return response.headers.contains("x-linked-etag"); }

HttpResponse follow_head(const HttpRequest& request) {
  HttpResponse response = http_head(request);
  for (int hop = 0; hop < kMaxRedirects && !is_linked(response) &&
                    origin_of(response.redirect) == origin_of(request.url);
       ++hop) {
    response = http_head({response.redirect, request.bearer_token});
  }
  return response;
}

// A server may answer anything with status 200, such as its login page.
void require_content(const fs::path& partial, const std::string& url) {
  const bool is_json = url.substr(0, url.find_first_of("?#")).ends_with(".json");
  const MappedFile mapped(partial);
  const std::string_view bytes = mapped.bytes();
  if (is_json ? nlohmann::json::accept(bytes) : looks_like_weights(bytes)) return;
  const std::string_view what =
      describe_placeholder(bytes).value_or("it may be a login page or an error message");
  fs::remove(partial);
  throw InputError("what {} gives is not {}, and is not kept: {}", url,
                   is_json ? "JSON" : "a file of weights", what);
}

}  // namespace

std::optional<RemoteFile> describe_remote(HttpRequest& request) {
  return retrying(request.url, [&]() -> std::optional<RemoteFile> {
    HttpResponse response = follow_head(request);
    if (is_denial(response) && !request.bearer_token.empty()) {
      if (HttpResponse anonymous = follow_head({request.url}); !is_denial(anonymous)) {
        if (anonymous.status != 0) {
          spdlog::warn("the hub refuses the token with {}, so trainer goes on without it",
                       refusal_in(response));
          request.bearer_token.clear();
        }
        response = std::move(anonymous);
      }
    }
    const std::string code = header_of(response, "x-error-code");
    if (response.status == 404 && (code.empty() || code == "EntryNotFound")) return std::nullopt;
    check(response, request.url);
    const auto size = parse_number<int64_t>(
        response.headers[response.status == 200 ? "content-length" : "x-linked-size"]);
    if (size > kMaxBytes)
      throw InputError("{} is larger than {} GiB", request.url, kMaxBytes >> 30);
    return RemoteFile{
        file_name_in(response, "x-repo-commit", request.url),
        file_name_in(response, is_linked(response) ? "x-linked-etag" : "etag", request.url), size};
  });
}

void download(HttpRequest request, const RemoteFile& expected, const fs::path& target) {
  const fs::path partial = target.string() + ".incomplete";
  retrying(request.url, [&] {
    append_rest(request, expected, partial);
    if (is_intact(partial, expected)) return;
    fs::remove(partial);
    throw TransientError("what arrived does not have the announced size and checksum");
  });
  require_content(partial, request.url);
  fs::rename(partial, target);
}

}  // namespace trainer
