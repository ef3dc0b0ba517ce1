#pragma once

#include <optional>
#include <string>

#include "core/files.h"
#include "pretrained/hub/http.h"

namespace trainer {

/// What the hub says of a file.
struct RemoteFile {
  std::string commit;
  /// The file's SHA-256 or git hash. Safe as a file name, like `commit`.
  std::string etag;
  std::optional<int64_t> size;
};

// Both functions retry after transient faults, and then throw Error. A refusal is an InputError.

/// Asks the server for a file's metadata; nothing if there is no such file. Takes the token out of
/// `request` if the server refuses that, and answers without.
std::optional<RemoteFile> describe_remote(HttpRequest& request);

/// Creates `target` only once all of it has arrived, matches `expected`, and is JSON or weights, as
/// its URL says. Goes on from where an earlier attempt or process stopped.
void download(HttpRequest request, const RemoteFile& expected, const fs::path& target);

}  // namespace trainer
