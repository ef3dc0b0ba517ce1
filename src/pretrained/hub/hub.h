#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/files.h"

namespace trainer {

/// One commit of a model on the Hugging Face hub, seen through the cache that Python's clients use
/// too. Its functions throw InputError for a refusal, and Error if the hub cannot be reached.
class HubModel {
 public:
  /// `id` is "owner/name", perhaps with "@revision". The commit is the cache's if that has one of
  /// the `wanted` files, and otherwise the first that the hub names.
  HubModel(const std::string& id, const std::vector<std::string>& wanted);

  const std::string& repository() const { return repository_; }
  bool is_cached(const std::string& name) const;

  /// The local copy of a file; empty if the commit has no such file, which the cache remembers.
  fs::path find(const std::string& name);
  /// The local copy of the first of `names` that the cache has, else of the first that the hub has.
  fs::path fetch(const std::vector<std::string>& names);

 private:
  fs::path place_of(const std::string& name) const;
  bool bring(const std::string& name);

  std::string repository_;
  std::string revision_;
  /// Empty until it is known.
  std::string commit_;
  std::string token_;
  fs::path folder_;
};

struct HubFile {
  std::string id;
  std::string name;
};

/// The file of the hub that a URL names, if it does.
std::optional<HubFile> parse_hub_url(const std::string& url);

/// The cached copy of the weights at any other URL, downloaded if need be. Throws as HubModel does.
fs::path fetch_url(const std::string& url);

}  // namespace trainer
