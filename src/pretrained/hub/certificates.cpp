#include "pretrained/hub/certificates.h"

#include <unistd.h>

#include <array>

#include "core/files.h"

namespace trainer {

std::string trusted_certificates(const std::string& bundled) {
  constexpr size_t kMaxBundleBytes = 16 << 20;
  constexpr std::array kSystemBundles{
      "/etc/ssl/certs/ca-certificates.crt",                 // Debian, Ubuntu, Arch and Alpine
      "/etc/pki/tls/certs/ca-bundle.crt",                   // Red Hat and Amazon Linux
      "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",  // Fedora
      "/etc/ssl/ca-bundle.pem",                             // SUSE
      "/etc/ssl/cert.pem"};
  const auto text_of = [&](const char* file) {
    return access(file, R_OK) == 0 ? read_file(file, kMaxBundleBytes) + '\n' : "";
  };
  std::string of_system;
  for (const char* file : kSystemBundles) {
    if (of_system.empty()) of_system = text_of(file);
  }
  return of_system + text_of(bundled.c_str());
}

}  // namespace trainer
