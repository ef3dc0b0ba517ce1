#include "infer/feature_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <cstring>

#include "core/faults.h"

namespace trainer {
namespace {

// A record is the checksum of the rest, the id, and the values.
constexpr int64_t kIdAt = sizeof(uint32_t);
constexpr int64_t kValuesAt = kIdAt + sizeof(uint64_t);

template <class Number>
Number number_at(std::string_view record, int64_t offset) {
  Number value;
  std::memcpy(&value, record.data() + offset, sizeof value);
  return value;
}

}  // namespace

FeatureFile::FeatureFile(fs::path path, int64_t width) : path_(std::move(path)), width_(width) {
  std::error_code reported_by_opening;
  fs::create_directories(path_.parent_path(), reported_by_opening);
  file_ = Descriptor(open(path_.c_str(), O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC, 0666));
  require(file_.get() >= 0, "open");
  std::string record(record_bytes(), '\0');
  for (int64_t at = 0;; at += record_bytes()) {
    const ssize_t found = pread(file_.get(), record.data(), record.size(), at);
    require(found >= 0, "read");
    if (found < record_bytes()) {
      require(found == 0 || ftruncate(file_.get(), at) == 0, "repair");
      return;
    }
    if (number_at<uint32_t>(record, 0) == checksum(std::string_view(record).substr(kIdAt)))
      offsets_[number_at<uint64_t>(record, kIdAt)] = at;
  }
}

void FeatureFile::append(std::span<const uint64_t> ids, const at::Tensor& features) {
  const at::Tensor values = features.contiguous();
  for (int64_t row = 0; const uint64_t id : ids) {
    std::string record(record_bytes(), '\0');
    std::memcpy(record.data() + kIdAt, &id, sizeof id);
    std::memcpy(record.data() + kValuesAt, values.const_data_ptr<float>() + width_ * row++,
                record_bytes() - kValuesAt);
    const uint32_t sum = checksum(std::string_view(record).substr(kIdAt));
    std::memcpy(record.data(), &sum, sizeof sum);
    errno = ENOSPC;  // what a short write means
    require(write(file_.get(), record.data(), record.size()) == record_bytes(), "write");
    // Another process may be appending too.
    offsets_[id] = lseek(file_.get(), 0, SEEK_CUR) - record_bytes();
  }
}

at::Tensor FeatureFile::read(std::span<const uint64_t> ids) const {
  at::Tensor features = at::empty({std::ssize(ids), width_});
  const int64_t bytes = record_bytes() - kValuesAt;
  for (int64_t row = 0; const uint64_t id : ids) {
    float* const target = features.data_ptr<float>() + width_ * row++;
    retry_faults([&] {
      errno = ENODATA;
      require(pread(file_.get(), target, bytes, offsets_.at(id) + kValuesAt) == bytes, "read");
    });
  }
  return features;
}

void FeatureFile::require(bool worked, const char* action) const {
  if (!worked) throw MachineError("cannot {} {}: {}", action, path_, std::strerror(errno));
}

int64_t FeatureFile::record_bytes() const { return kValuesAt + width_ * int64_t{sizeof(float)}; }

}  // namespace trainer
