#include "pretrained/hub/download.h"

#include <openssl/evp.h>
#include <spdlog/spdlog.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <thread>

#include "core/error.h"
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

void check(const HttpResponse& response, const std::string& url) {
  const int status = response.status;
  if (status >= 500 || status == 408 || status == 429) {
    TransientError fault("the server answers with status {}", status);
    fault.seconds = seconds_to_wait(response);
    throw std::move(fault);
  }
  if (const auto code = response.headers.find("x-error-code");
      code != response.headers.end() && code->second == "GatedRepo")
    throw InputError("{} is gated: accept its terms on the hub, and set that account's HF_TOKEN",
                     url);
  if (status == 401 || status == 403) {
    throw InputError(
        "{} is refused with status {}: the model does not exist, or it needs an HF_TOKEN that may "
        "read it",
        url, status);
  }
  if (status >= 400) throw InputError("{} is refused with status {}", url, status);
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

}  // namespace

std::optional<RemoteFile> describe_remote(const HttpRequest& request) {
  return retrying(request.url, [&]() -> std::optional<RemoteFile> {
    HttpResponse response = http_head(request);
    // A large file's redirect to storage describes it; others, as after a renaming, lead on.
    const auto is_linked = [&] { return response.headers.contains("x-linked-etag"); };
    for (int hop = 0; hop < kMaxRedirects && !is_linked() &&
                      origin_of(response.redirect) == origin_of(request.url);
         ++hop) {
      response = http_head({response.redirect, request.bearer_token});
    }
    if (response.status == 404) return std::nullopt;
    check(response, request.url);
    const auto size = parse_number<int64_t>(
        response.headers[response.status == 200 ? "content-length" : "x-linked-size"]);
    if (size > kMaxBytes)
      throw InputError("{} is larger than {} GiB", request.url, kMaxBytes >> 30);
    return RemoteFile{file_name_in(response, "x-repo-commit", request.url),
                      file_name_in(response, is_linked() ? "x-linked-etag" : "etag", request.url),
                      size};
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
  fs::rename(partial, target);
}

}  // namespace trainer
