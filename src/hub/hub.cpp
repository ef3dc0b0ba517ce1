#include "trainer/hub/hub.h"

#include <fcntl.h>
#include <fmt/ranges.h>
#include <spdlog/spdlog.h>
#include <sys/file.h>

#include <algorithm>
#include <cstring>

#include "trainer/core/error.h"
#include "trainer/core/system.h"
#include "trainer/core/text.h"
#include "trainer/hub/download.h"

namespace trainer {
namespace {

constexpr size_t kMostTextBytes = 4096;

fs::path hub_home() {
  const fs::path caches = environment_variable("XDG_CACHE_HOME")
                              .value_or(environment_variable("HOME").value_or(".") + "/.cache");
  return environment_variable("HF_HOME").value_or(caches / "huggingface");
}

std::string endpoint() {
  std::string url = environment_variable("HF_ENDPOINT").value_or("https://huggingface.co");
  while (url.ends_with('/')) url.pop_back();
  return url;
}

std::string text_in(const fs::path& file) {
  std::error_code error;
  return fs::is_regular_file(file, error) ? std::string(trim(read_file(file, kMostTextBytes))) : "";
}

std::string token() {
  const auto given = environment_variable("HF_TOKEN");
  return given ? std::string(trim(*given)) : text_in(hub_home() / "token");
}

bool is_offline() {
  const std::string value = to_lower(environment_variable("HF_HUB_OFFLINE").value_or(""));
  return value == "1" || value == "on" || value == "yes" || value == "true";
}

bool is_plain_name(std::string_view name) {
  return !name.empty() && name.size() <= 96 && name[0] != '.' &&
         std::ranges::all_of(name, [](unsigned char c) {
           return std::isalnum(c) != 0 || c == '-' || c == '_' || c == '.';
         });
}

// Of the ranks on a machine, one downloads and the others wait.
Descriptor wait_for_lock(const fs::path& file) {
  fs::create_directories(file.parent_path());
  Descriptor lock(open(file.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666));
  if (lock.get() < 0) throw Error("cannot create {}: {}", file, std::strerror(errno));
  flock(lock.get(), LOCK_EX);  // without locks, the checksum still guards the result
  return lock;
}

}  // namespace

HubModel::HubModel(const std::string& id) {
  const size_t at = id.find('@');
  repository_ = id.substr(0, at);
  revision_ = at == std::string::npos ? "main" : id.substr(at + 1);
  const std::vector<std::string_view> parts = split(repository_, '/');
  if (parts.size() != 2 || !std::ranges::all_of(parts, is_plain_name) ||
      !is_plain_name(revision_)) {
    throw InputError("'{}' is not a hub name such as timm/resnet50.a1_in1k or owner/name@revision",
                     id);
  }
  folder_ = fs::absolute(environment_variable("HF_HUB_CACHE").value_or(hub_home() / "hub")) /
            fmt::format("models--{}--{}", parts[0], parts[1]);
}

fs::path HubModel::fetch(const std::vector<std::string>& names) const {
  for (const std::string& name : names) {
    if (fs::exists(cached(name))) return cached(name);
  }
  if (is_offline())
    throw InputError("HF_HUB_OFFLINE is set, and {} does not have {}", folder_, names.at(0));
  for (const std::string& name : names) {
    if (bring(name)) return cached(name);
  }
  throw InputError("{}/{} does not exist, or has no {}", endpoint(), repository_,
                   fmt::join(names, " or "));
}

fs::path HubModel::cached(const std::string& name) const {
  const std::string commit = text_in(folder_ / "refs" / revision_);
  return folder_ / "snapshots" / (is_plain_name(commit) ? commit : revision_) / name;
}

bool HubModel::bring(const std::string& name) const {
  const HttpRequest request{
      fmt::format("{}/{}/resolve/{}/{}", endpoint(), repository_, revision_, name), token()};
  const std::optional<RemoteFile> remote = describe_remote(request);
  if (!remote) return false;

  const fs::path locks = folder_.parent_path() / ".locks" / folder_.filename();
  const Descriptor lock = wait_for_lock(locks / (remote->etag + ".lock"));
  const fs::path blob = folder_ / "blobs" / remote->etag;
  const fs::path link = folder_ / "snapshots" / remote->commit / name;
  for (const fs::path& made : {blob.parent_path(), link.parent_path(), folder_ / "refs"})
    fs::create_directories(made);
  if (!fs::exists(blob)) {
    spdlog::info("Downloading {}", request.url);
    download(request, *remote, blob);
  }
  if (!fs::exists(link)) {
    std::error_code error;
    fs::remove(link, error);  // it may dangle
    fs::create_symlink(blob.lexically_relative(link.parent_path()), link, error);
    if (error) link_or_copy(blob, link);
  }
  const Descriptor refs_lock = wait_for_lock(locks / "refs.lock");
  if (revision_ != remote->commit) write_atomically(folder_ / "refs" / revision_, remote->commit);
  return true;
}

}  // namespace trainer
