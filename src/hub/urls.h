#pragma once

#include "trainer/core/files.h"

namespace trainer {

/// The cached copy of the file at this URL, downloaded if need be. A file on the hub shares its
/// place with Python's clients. Throws as HubModel::fetch() does.
fs::path fetch_url(const std::string& url);

}  // namespace trainer
