#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>

namespace trainer {

struct HttpRequest {
  std::string url;
  /// The token is never forwarded to another host.
  std::string bearer_token{};
  /// Asks for the body from this byte on.
  int64_t offset = 0;
};

struct HttpResponse {
  /// The HTTP status; 0 if there was no answer.
  int status = 0;
  /// Why the transfer broke off; empty if it did not.
  std::string failure;
  std::string redirect;
  /// The headers, by lower-case name.
  std::map<std::string, std::string> headers;
};

// Both requests go through libcurl, and so honour https_proxy, no_proxy and the like.

/// Sends a HEAD request, without following redirects.
HttpResponse http_head(const HttpRequest& request);

/// Gets each part of a successful answer's body, and returns false to break off. Must not throw.
using BodySink = std::function<bool(int status, std::string_view part)>;

/// Sends a GET request, following redirects, and streams the body to `sink`.
HttpResponse http_get(const HttpRequest& request, const BodySink& sink);

}  // namespace trainer
