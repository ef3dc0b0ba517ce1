#pragma once

#include <string>

#include "trainer/core/files.h"

namespace trainer {

/// A TCP socket listening on 127.0.0.1 only. Port 0 takes any free one.
Descriptor listen_on_loopback(int port);
int port_of(const Descriptor& socket);

/// This machine's address on its route to `host`, which is one that `host` can answer.
std::string address_towards(const std::string& host);

}  // namespace trainer
