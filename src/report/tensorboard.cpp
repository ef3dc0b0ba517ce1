// TFRecords of Event messages. The few fields are written by hand, which spares linking protobuf.

#include "trainer/report/tensorboard.h"

#include <crc32c/crc32c.h>

#include <bit>
#include <chrono>
#include <fstream>

#include "report/step_events.h"

namespace trainer {
namespace {

template <class Number>
std::string little_endian(Number number) {
  return {reinterpret_cast<const char*>(&number), sizeof number};
}

std::string varint(uint64_t value) {
  std::string bytes;
  for (; value >= 0x80; value >>= 7) bytes += static_cast<char>(value | 0x80);
  return bytes + static_cast<char>(value);
}

enum WireType : uint8_t { kVarint = 0, kFixed64 = 1, kBytes = 2, kFixed32 = 5 };

std::string wire_field(int number, WireType type, const std::string& bytes) {
  return varint(number << 3 | type) + (type == kBytes ? varint(bytes.size()) : "") + bytes;
}

std::string masked_crc32c(std::string_view bytes) {
  const uint32_t crc = crc32c::Crc32c(std::to_address(bytes.begin()), bytes.size());
  return little_endian<uint32_t>(std::rotr(crc, 15) + 0xa282ead8U);
}

constexpr size_t kFirstTimeOffset = 13;  // after a length, its checksum and the field's tag

std::string event_record(double time, const std::string& fields) {
  const std::string event = wire_field(1, kFixed64, little_endian(time)) + fields;
  const std::string length = little_endian<uint64_t>(event.size());
  return length + masked_crc32c(length) + event + masked_crc32c(event);
}

// "eval_top1" is "eval/top1", which TensorBoard groups by.
std::string tag_of(std::string name) {
  for (const std::string_view group : {"train_", "eval_", "ema_", "step_"}) {
    if (name.starts_with(group)) name[group.size() - 1] = '/';
  }
  return name;
}

double seconds_since_1970() {
  return std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch()).count();
}

std::string version_record(double time) {
  return event_record(time, wire_field(3, kBytes, "brain.Event:2"));
}

std::string scalars_record(double time, int64_t step, const Json& row) {
  std::string summary;
  for (const auto& [name, value] : row.items()) {
    if (name == "epoch" || !value.is_number()) continue;
    summary += wire_field(1, kBytes,
                          wire_field(1, kBytes, tag_of(name)) +
                              wire_field(2, kFixed32, little_endian(value.get<float>())));
  }
  return event_record(time, wire_field(2, kVarint, varint(step)) + wire_field(5, kBytes, summary));
}

}  // namespace

void StepEvents::add(int64_t update, const Json& scalars) {
  if (!file_.is_open()) {
    std::error_code absent;  // a run goes on without its curves
    fs::create_directories(folder_, absent);
    const auto earlier = std::distance(fs::directory_iterator(folder_, absent), {});
    file_.open(folder_ / fmt::format("events.out.tfevents.{:06}", earlier), std::ios::binary);
    // The start of a session makes TensorBoard forget what earlier files say from this step on.
    file_ << version_record(seconds_since_1970())
          << event_record(seconds_since_1970(),
                          wire_field(2, kVarint, varint(first_update_)) +
                              wire_field(7, kBytes, wire_field(1, kVarint, varint(1))));
  }
  file_ << scalars_record(seconds_since_1970(), update, scalars) << std::flush;
}

void write_events(const fs::path& folder, std::span<const Json> rows) {
  const fs::path file = folder / "events.out.tfevents.trainer";
  const std::string before = fs::exists(file) ? read_file(file, SIZE_MAX) : "";
  double time = seconds_since_1970();
  if (before.size() >= kFirstTimeOffset + sizeof time)
    before.copy(reinterpret_cast<char*>(&time), sizeof time, kFirstTimeOffset);

  std::string records = version_record(time);
  for (const Json& row : rows) {
    time += row.value("train_seconds", 0.0) + row.value("eval_seconds", 0.0);
    records += scalars_record(time, row["epoch"], row);
  }
  fs::create_directories(folder);
  // An append that is cut short leaves a prefix, which the next call completes.
  if (before.empty() || !records.starts_with(before)) return write_atomically(file, records);
  std::ofstream(file, std::ios::binary | std::ios::app)
      << std::string_view(records).substr(before.size());
}

}  // namespace trainer
