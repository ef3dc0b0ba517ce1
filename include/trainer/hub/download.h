#pragma once

#include <optional>
#include <string>

#include "trainer/core/files.h"
#include "trainer/hub/http.h"

namespace trainer {

/// What the hub says of a file.
struct RemoteFile {
  std::string commit;
  /// Its SHA-256 or its git hash. Safe as a file name, like `commit`.
  std::string etag;
  std::optional<int64_t> size;
};

// Both try again after faults that may pass, and then throw Error. A refusal is an InputError.

/// Nothing if there is no such file.
std::optional<RemoteFile> describe_remote(const HttpRequest& request);

/// Creates `target` only once all of it has arrived and matches `expected`. Goes on from where an
/// earlier attempt or process stopped.
void download(HttpRequest request, const RemoteFile& expected, const fs::path& target);

}  // namespace trainer
