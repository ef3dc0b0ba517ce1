#pragma once

#include <string>
#include <vector>

#include "core/files.h"

namespace trainer {

/// A model on the Hugging Face hub, seen through the cache that Python's clients use too.
class HubModel {
 public:
  /// `id` is "owner/name", perhaps with "@revision". Throws InputError.
  explicit HubModel(const std::string& id);

  /// The local copy of the first of `names` that the cache has, else of the first that the hub has.
  /// Throws InputError if there is none, and Error if the hub cannot be reached.
  fs::path fetch(const std::vector<std::string>& names) const;

 private:
  fs::path cached(const std::string& name) const;
  bool bring(const std::string& name) const;

  std::string repository_;
  std::string revision_;
  fs::path folder_;
};

/// The cached copy of the file at this URL, downloaded if need be. A file on the hub shares its
/// place with Python's clients. Throws as HubModel::fetch() does.
fs::path fetch_url(const std::string& url);

}  // namespace trainer
