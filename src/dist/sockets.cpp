#include "dist/sockets.h"

#include <netdb.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include <array>
#include <cerrno>
#include <cstring>

#include "core/error.h"

namespace trainer {
namespace {

std::string as_numbers(const sockaddr* address, socklen_t length) {
  std::array<char, NI_MAXHOST> text{};
  getnameinfo(address, length, text.data(), text.size(), nullptr, 0, NI_NUMERICHOST);
  return text.data();
}

}  // namespace

Descriptor listen_on_loopback(int port) {
  Descriptor listener(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  sockaddr_in address{};
  address.sin_family = AF_INET;
  address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  address.sin_port = htons(port);
  const int on = 1;
  setsockopt(listener.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on));
  if (bind(listener.get(), reinterpret_cast<sockaddr*>(&address), sizeof(address)) != 0 ||
      listen(listener.get(), SOMAXCONN) != 0) {
    throw Error("cannot listen on 127.0.0.1:{}: {}", port, std::strerror(errno));
  }
  return listener;
}

int port_of(const Descriptor& socket) {
  sockaddr_in address{};
  socklen_t length = sizeof(address);
  getsockname(socket.get(), reinterpret_cast<sockaddr*>(&address), &length);
  return ntohs(address.sin_port);
}

Route route_to(const std::string& host) {
  addrinfo hints{};
  hints.ai_socktype = SOCK_DGRAM;
  addrinfo* found = nullptr;
  if (const int error = getaddrinfo(host.c_str(), "9", &hints, &found); error != 0) {
    throw InputError("cannot resolve MASTER_ADDR '{}': {}", host, gai_strerror(error));
  }
  const std::unique_ptr<addrinfo, decltype(&freeaddrinfo)> owner(found, freeaddrinfo);
  for (const addrinfo* target = found; target != nullptr; target = target->ai_next) {
    // Connecting a UDP socket picks a route and sends nothing.
    const Descriptor probe(socket(target->ai_family, SOCK_DGRAM | SOCK_CLOEXEC, 0));
    sockaddr_storage storage{};
    auto* own = reinterpret_cast<sockaddr*>(&storage);
    socklen_t length = sizeof(storage);
    if (connect(probe.get(), target->ai_addr, target->ai_addrlen) == 0 &&
        getsockname(probe.get(), own, &length) == 0) {
      return {as_numbers(own, length), as_numbers(target->ai_addr, target->ai_addrlen)};
    }
  }
  throw InputError("this machine has no route to MASTER_ADDR '{}'", host);
}

}  // namespace trainer
