// The file is words of 8 bytes: the format, the checksum of its contents' description, the bytes
// used by records, and for each picture the offset of its record or 0. The records follow.

#include "loader/image_cache.h"

#include <fcntl.h>
#include <fmt/std.h>
#include <spdlog/spdlog.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstring>

#include "core/error.h"
#include "core/faults.h"

namespace trainer {
namespace {

constexpr int64_t kUsedWord = 2;
constexpr int64_t kFirstPictureWord = 3;

// The header of a cached picture, whose pixels follow it.
struct CacheRecord {
  uint64_t stamp;
  Size size;
  uint64_t checksum;
};

std::string_view text_of(const void* data, int64_t bytes) {
  return {static_cast<const char*>(data), static_cast<size_t>(bytes)};
}

int64_t size_of(const Descriptor& file) { return lseek(file.get(), 0, SEEK_END); }

bool write_at(const Descriptor& file, std::string_view bytes, int64_t offset) {
  errno = ENOSPC;  // a short write sets none
  return pwrite(file.get(), bytes.data(), bytes.size(), offset) == std::ssize(bytes);
}

Descriptor open_cache(const CacheOptions& options, int64_t table_bytes) {
  const std::array<uint64_t, 2> wanted{kCacheFormat, checksum(options.contents)};
  const fs::path& path = options.file;
  Descriptor folder_lock;
  Descriptor file;
  if (path.empty()) {
    file = Descriptor(memfd_create("trainer-cache", MFD_CLOEXEC));
  } else {
    std::error_code reported_below;
    fs::create_directories(path.parent_path(), reported_below);
    folder_lock = Descriptor(open(path.parent_path().c_str(), O_RDONLY | O_CLOEXEC));
    flock(folder_lock.get(), LOCK_EX);
    file = Descriptor(open(path.c_str(), O_RDWR | O_CLOEXEC));
    std::array<uint64_t, 2> found{};
    const bool usable = pread(file.get(), found.data(), sizeof found, 0) > 0 && found == wanted &&
                        size_of(file) >= table_bytes;
    if (!usable) {
      unlink(path.c_str());  // whoever still has the old file keeps it
      file = Descriptor(open(path.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
    }
  }
  // With its blocks in place, writing to the mapped table cannot fail on a full disk.
  const int error = file.get() < 0 ? errno : posix_fallocate(file.get(), 0, table_bytes);
  if (error != 0 || !write_at(file, text_of(wanted.data(), sizeof wanted), 0)) {
    const int cause = error != 0 ? error : errno;
    const std::string failure =
        fmt::format("cannot create the image cache {}: {}", path, std::strerror(cause));
    if (is_input_fault(cause) || cause == EEXIST) throw InputError("{}", failure);
    throw MachineError("{}", failure);
  }
  flock(file.get(), LOCK_SH);
  return file;
}

}  // namespace

fs::path shared_memory_folder() {
  fs::path folder = fmt::format("/dev/shm/trainer-{}", getuid());
  mkdir(folder.c_str(), 0700);
  if (struct stat status{}; lstat(folder.c_str(), &status) != 0 || status.st_uid != getuid())
    throw InputError("cannot have the folder {} for the image cache; use the disk cache", folder);
  return folder;
}

ImageCache::ImageCache(CacheOptions options, int64_t count)
    : options_(std::move(options)),
      table_bytes_(8 * (kFirstPictureWord + count)),
      capacity_(table_bytes_ + options_.budget),
      file_(open_cache(options_, table_bytes_)),
      // The file grows into the mapping.
      mapping_(static_cast<char*>(
          mmap(nullptr, capacity_, PROT_READ | PROT_WRITE, MAP_SHARED, file_.get(), 0))),
      verified_(count) {
  if (mapping_ == MAP_FAILED)
    throw Error("cannot map the image cache: {}; lower data_loader.cache_gb", std::strerror(errno));
  known_size_ = size_of(file_);
}

ImageCache::~ImageCache() {
  munmap(mapping_, capacity_);
  if (options_.temporary && flock(file_.get(), LOCK_EX | LOCK_NB) == 0)
    unlink(options_.file.c_str());
}

std::optional<Image> ImageCache::find(int64_t index, uint64_t stamp, const ChooseArea& choose) {
  const MappingGuard guard(text_of(mapping_, capacity_), lost_);
  std::optional<Image> part = lost_ ? std::nullopt : copy_part(index, stamp, choose);
  return is_whole() ? std::move(part) : std::nullopt;
}

bool ImageCache::has_record(int64_t index) {
  const MappingGuard guard(text_of(mapping_, capacity_), lost_);
  return !lost_ && word(kFirstPictureWord + index) != 0;
}

// The end of a page that was cut in two reads as zeros, without a fault.
bool ImageCache::is_whole() {
  const int64_t known = known_size_;
  const int64_t size = size_of(file_);
  if (size < known) lost_ = true;
  if (size > known) known_size_ = size;
  if (lost_) give_up("its file was cut short, or cannot be read");
  return !lost_;
}

std::optional<Image> ImageCache::copy_part(int64_t index, uint64_t stamp,
                                           const ChooseArea& choose) {
  const int64_t offset = word(kFirstPictureWord + index);
  if (offset < table_bytes_) return std::nullopt;
  // A power cut may have left any part unwritten, so each process checks a record once.
  const bool trusted = verified_[index];
  const int64_t end = trusted ? capacity_ : std::min(capacity_, size_of(file_));
  const int64_t room = end - offset - int64_t{sizeof(CacheRecord)};
  if (room < 0) return std::nullopt;
  CacheRecord record{};
  std::memcpy(&record, mapping_ + offset, sizeof record);
  const auto [width, height] = record.size;
  if (record.stamp != stamp || std::min(width, height) < 1 || record.size.area() > room / kChannels)
    return std::nullopt;
  const char* pixels = mapping_ + offset + sizeof record;
  if (!trusted && checksum(text_of(pixels, record.size.area() * kChannels)) != record.checksum)
    return std::nullopt;
  verified_[index] = true;

  const Rect area = choose(record.size);
  Image part(area.size());
  for (int y = 0; y < area.height; ++y)
    std::memcpy(part.pixel(0, y), pixels + (int64_t{area.y + y} * width + area.x) * kChannels,
                part.row_bytes());
  return part;
}

// The picture's old record if that has the size, as after a copy or a chmod; else new room.
std::optional<int64_t> ImageCache::place_for(int64_t index, Size size) {
  const int64_t bytes = int64_t{sizeof(CacheRecord)} + size.area() * kChannels;
  const int64_t old = word(kFirstPictureWord + index);
  CacheRecord record{};
  if (old >= table_bytes_ && old <= capacity_ - bytes &&
      pread(file_.get(), &record, sizeof record, old) > 0 && record.size == size)
    return old;
  int64_t used = word(kUsedWord);
  while (used >= 0 && used <= options_.budget - bytes) {
    if (word(kUsedWord).compare_exchange_weak(used, used + bytes)) return table_bytes_ + used;
  }
  // Dead records fill it. Those who have it open keep it, and the next launch starts a new one.
  if (old != 0) unlink(options_.file.c_str());
  return std::nullopt;
}

void ImageCache::add(int64_t index, uint64_t stamp, const Image& image) {
  const MappingGuard guard(text_of(mapping_, capacity_), lost_);
  if (!is_whole()) return;
  const std::optional<int64_t> offset = place_for(index, image.size());
  if (!offset) return give_up("data_loader.cache_gb is used up");
  const std::string_view pixels = text_of(image.bytes().data(), std::ssize(image.bytes()));
  const CacheRecord record{stamp, image.size(), checksum(pixels)};
  constexpr int64_t kHead = sizeof record;
  // The stamp goes last, as others may be looking at an old record.
  if (!is_whole() || !write_at(file_, pixels, *offset + kHead) ||
      !write_at(file_, text_of(&record, kHead), *offset))
    return give_up(std::generic_category().message(errno));
  word(kFirstPictureWord + index) = *offset;
  verified_[index] = is_whole();
}

std::atomic_ref<int64_t> ImageCache::word(int64_t index) const {
  return std::atomic_ref(reinterpret_cast<int64_t*>(mapping_)[index]);
}

void ImageCache::give_up(std::string_view reason) {
  if (!full_.exchange(true))
    spdlog::info("The image cache is full ({}); the other images are decoded each time", reason);
}

}  // namespace trainer
