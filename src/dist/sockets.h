#pragma once

#include <string>

#include "core/files.h"

namespace trainer {

/// A TCP socket listening on 127.0.0.1 only. Port 0 takes any free one.
Descriptor listen_on_loopback(int port);
int port_of(const Descriptor& socket);

/// The numeric addresses of both ends of a connection.
struct Route {
  /// This machine's address, which is one that the other end can answer.
  std::string from;
  std::string to;
};
Route route_to(const std::string& host);

inline bool is_loopback(const std::string& address) {
  return address.starts_with("127.") || address == "::1";
}

}  // namespace trainer
