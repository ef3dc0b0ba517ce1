#include "dataset/sample_list.h"

#include <sys/stat.h>

#include "core/error.h"
#include "core/fingerprint.h"
#include "core/folders.h"
#include "core/random.h"
#include "dataset/label_rows.h"
#include "media/decode.h"

namespace trainer {

std::string SampleList::read(int64_t index) const {
  return read_file(name(index), kMaxImageFileBytes);
}

uint64_t SampleList::glimpse(int64_t index, int64_t most) const {
  const fs::path file = name(index);
  const int64_t size = size_of_file(file);
  const int64_t length = std::min(size, most);

  try {
    const std::string middle = read_part(file, (size - length) / 2, length);
    return Fingerprint(size, checksum(middle), std::string_view(middle).substr(0, 4096)).value();
  } catch (const InputError&) {
    return 0;  // loading will report it
  }
}

uint64_t SampleList::stamp(int64_t index) const {
  fs::path file = name(index);
  struct stat status{};  // a missing file has the stamp of zeros, and a packed one its archive's
  while (stat(file.c_str(), &status) != 0 && errno == ENOTDIR) file = file.parent_path();
  // The time of the last change of status, which unlike that of the content cannot be set back.
  return Rng(index, Purpose::kSample,
             {status.st_size, status.st_ctim.tv_sec, status.st_ctim.tv_nsec})
      .bits();
}

std::string fingerprint(const SampleList& samples) {
  uint32_t sum = 0;
  const auto add = [&]<class T>(std::span<const T> values) {
    sum = checksum({reinterpret_cast<const char*>(values.data()), values.size_bytes()}, sum);
  };
  add(std::span(samples.labels));
  for (size_t i = 0; samples.rows && i < samples.labels.size(); ++i) {
    add(samples.rows->tags_of(samples.labels[i]));
    add(samples.rows->values_of(samples.labels[i]));
  }
  for (const std::string& path : samples.paths)
    sum = checksum({path.c_str(), path.size() + 1}, sum);
  return fmt::format("{} files, checksum {:08x}", samples.paths.size(), sum);
}

std::string content_fingerprint(const SampleList& samples) {
  constexpr int64_t kGlimpses = 256;
  const int64_t count = std::ssize(samples.paths);
  Fingerprint all(fingerprint(samples));
  for (int64_t i = 0; i < count; i += count / kGlimpses + 1) all.add(samples.glimpse(i));
  return all.text();
}

std::string strict_fingerprint(const SampleList& samples) {
  Fingerprint all(fingerprint(samples));
  for (int64_t i = 0; i < std::ssize(samples.paths); ++i) all.add(identity_of(samples.name(i)));
  return all.text();
}

}  // namespace trainer
