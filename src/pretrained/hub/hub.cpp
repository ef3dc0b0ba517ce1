#include "pretrained/hub/hub.h"

#include <fcntl.h>
#include <fmt/ranges.h>
#include <spdlog/spdlog.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <span>

#include "checkpoint/formats.h"
#include "core/error.h"
#include "core/folders.h"
#include "core/system.h"
#include "core/text.h"
#include "pretrained/hub/download.h"
#include "pretrained/hub/variables.h"

namespace trainer {
namespace {

bool is_plain_name(std::string_view name) {
  return !name.empty() && name.size() <= 96 && name[0] != '.' &&
         std::ranges::all_of(name, [](unsigned char c) {
           return std::isalnum(c) != 0 || c == '-' || c == '_' || c == '.';
         });
}

bool is_plain_path(std::string_view path) {
  return std::ranges::all_of(split(path, '/'), is_plain_name);
}

// A name beside `target` that no other process uses, on any machine.
fs::path temporary_path(const fs::path& target) {
  return fmt::format("{}.{}-{}", target.string(), host_name(), getpid());
}

// Of the ranks that share a cache, one downloads and the others wait. Where the file system has no
// locks, each downloads to a file of its own.
void download_once(const HttpRequest& request, const RemoteFile& remote, const fs::path& target,
                   const fs::path& lock_file) {
  for (const fs::path& file : {target, lock_file}) fs::create_directories(file.parent_path());
  const Descriptor lock(open(lock_file.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666));
  if (lock.get() < 0) throw Error("cannot create {}: {}", lock_file, std::strerror(errno));
  const fs::path own = flock(lock.get(), LOCK_EX) == 0 ? target : temporary_path(target);
  if (is_file(target)) return;
  spdlog::info("Downloading {}", request.url);
  // Without a checksum, an earlier process's part might be of another version.
  if (remote.etag.empty()) fs::remove(own.string() + ".incomplete");
  download(request, remote, own);
  fs::rename(own, target);
}

void replace_through_twin(const fs::path& target,
                          const std::function<void(const fs::path&)>& make) {
  fs::create_directories(target.parent_path());
  make(temporary_path(target));
  fs::rename(temporary_path(target), target);
  fs::remove(temporary_path(target));  // renaming onto another link to the same file leaves both
}

}  // namespace

HubModel::HubModel(const std::string& id, const std::vector<std::string>& wanted)
    : token_(hub::token()) {
  const size_t at = id.find('@');
  repository_ = id.substr(0, at);
  revision_ = at == std::string::npos ? "main" : id.substr(at + 1);
  const std::vector<std::string_view> parts = split(repository_, '/');
  if (parts.size() != 2 || !is_plain_path(repository_) || !is_plain_path(revision_)) {
    throw InputError("'{}' is not a hub name such as timm/resnet50.a1_in1k or owner/name@revision",
                     id);
  }
  folder_ = hub::cache_folder() / fmt::format("models--{}--{}", parts[0], parts[1]);
  const fs::path ref = folder_ / "refs" / revision_;
  const std::string known(is_file(ref) ? trim(read_file(ref, 4096)) : "");
  commit_ = is_plain_name(known) ? known : revision_;
  if (!hub::is_offline() &&
      std::ranges::none_of(wanted, std::bind_front(&HubModel::is_cached, this)))
    commit_.clear();
}

bool HubModel::is_cached(const std::string& name) const {
  return !commit_.empty() && is_file(place_of(name));
}

fs::path HubModel::find(const std::string& name) {
  if (is_cached(name)) return place_of(name);
  const fs::path absence = commit_.empty() ? "" : folder_ / ".no_exist" / commit_ / name;
  if (!absence.empty() && is_file(absence)) return {};
  if (hub::is_offline())
    throw InputError("HF_HUB_OFFLINE is set, and {} does not have {}", folder_, name);
  if (bring(name)) return place_of(name);
  if (!absence.empty()) {
    std::error_code read_only;
    fs::create_directories(absence.parent_path(), read_only);
    const Descriptor mark(open(absence.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0666));
  }
  return {};
}

fs::path HubModel::fetch(const std::vector<std::string>& names) {
  for (const std::string& name : names) {
    if (is_cached(name)) return place_of(name);
  }
  for (const std::string& name : names) {
    if (fs::path file = find(name); !file.empty()) return file;
  }
  throw InputError("{}/{} does not exist, or has no {} in its revision {}", hub::endpoint(),
                   repository_, fmt::join(names, " or "), revision_);
}

fs::path HubModel::place_of(const std::string& name) const {
  return folder_ / "snapshots" / commit_ / name;
}

bool HubModel::bring(const std::string& name) {
  const auto url_at = [&](const std::string& revision) {
    return fmt::format("{}/{}/resolve/{}/{}", hub::endpoint(), repository_,
                       fmt::join(split(revision, '/'), "%2F"), name);
  };
  const bool is_first = commit_.empty();
  HttpRequest request{url_at(is_first ? revision_ : commit_), token_};
  const std::optional<RemoteFile> remote = describe_remote(request);
  token_ = request.bearer_token;
  if (!remote) return false;
  if (is_first) commit_ = remote->commit;
  request.url = url_at(commit_);

  const fs::path blob = folder_ / "blobs" / remote->etag;
  download_once(request, *remote, blob,
                folder_.parent_path() / ".locks" / folder_.filename() / (remote->etag + ".lock"));
  replace_through_twin(place_of(name), [&](const fs::path& link) {
    std::error_code error;
    fs::create_symlink(blob.lexically_relative(link.parent_path()), link, error);
    if (error) link_or_copy(blob, link);
  });
  if (is_first && revision_ != commit_) {
    replace_through_twin(folder_ / "refs" / revision_,
                         [&](const fs::path& ref) { write_atomically(ref, commit_); });
  }
  return true;
}

std::optional<HubFile> parse_hub_url(const std::string& url) {
  const std::string address = url.substr(0, url.find_first_of("?#"));
  for (const std::string& site : {hub::endpoint() + '/', std::string("https://huggingface.co/")}) {
    if (!address.starts_with(site) || !is_plain_path(address.substr(site.size()))) continue;
    // owner/name/resolve/revision/file, or with "blob", as the file's page has it.
    const auto parts = split(std::string_view(address).substr(site.size()), '/');
    if (parts.size() < 5 || (parts[2] != "resolve" && parts[2] != "blob")) continue;
    return HubFile{fmt::format("{}/{}@{}", parts[0], parts[1], parts[3]),
                   fmt::to_string(fmt::join(std::span(parts).subspan(4), "/"))};
  }
  return std::nullopt;
}

fs::path fetch_url(const std::string& url) {
  const std::string address = url.substr(0, url.find_first_of("?#"));
  const std::string name = address.substr(address.rfind('/') + 1);
  const fs::path folder = hub::assets_folder() / "downloads" / fmt::format("{:08x}", checksum(url));
  fs::path file = folder / (is_plain_name(name) ? name : "weights");
  if (is_file(file)) {
    if (looks_like_weights(MappedFile(file).bytes())) return file;
    fs::remove(file);  // earlier releases kept whatever came
  }
  if (hub::is_offline()) throw InputError("HF_HUB_OFFLINE is set, and {} is not in the cache", url);
  download_once({url}, {}, file, folder / ".lock");
  return file;
}

}  // namespace trainer
