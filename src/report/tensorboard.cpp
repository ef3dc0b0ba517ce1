// TFRecords of Event messages. The few fields are written by hand, which spares linking protobuf.

#include "trainer/report/tensorboard.h"

#include <chrono>
#include <fstream>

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
  uint32_t crc = ~0U;
  for (const unsigned char byte : bytes) {
    crc ^= byte;
    for (int bit = 0; bit < 8; ++bit) crc = (crc >> 1) ^ (crc % 2 * 0x82f63b78U);
  }
  return little_endian<uint32_t>(std::rotr(~crc, 15) + 0xa282ead8U);
}

constexpr size_t kFirstTimeOffset = 13;  // after a length, its checksum and the field's tag

std::string event_record(double time, const std::string& fields) {
  const std::string event = wire_field(1, kFixed64, little_endian(time)) + fields;
  const std::string length = little_endian<uint64_t>(event.size());
  return length + masked_crc32c(length) + event + masked_crc32c(event);
}

// "eval_top1" is "eval/top1", which TensorBoard groups by.
std::string tag_of(std::string name) {
  for (const std::string_view group : {"train_", "eval_", "ema_"}) {
    if (name.starts_with(group)) name[group.size() - 1] = '/';
  }
  return name;
}

}  // namespace

void write_events(const fs::path& folder, std::span<const Json> rows) {
  const fs::path file = folder / "events.out.tfevents.trainer";
  const std::string before = fs::exists(file) ? read_file(file, SIZE_MAX) : "";
  double time =
      std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch()).count();
  if (before.size() >= kFirstTimeOffset + sizeof time)
    before.copy(reinterpret_cast<char*>(&time), sizeof time, kFirstTimeOffset);

  std::string records = event_record(time, wire_field(3, kBytes, "brain.Event:2"));
  for (const Json& row : rows) {
    std::string summary;
    for (const auto& [name, value] : row.items()) {
      if (name == "epoch" || !value.is_number()) continue;
      summary += wire_field(1, kBytes,
                            wire_field(1, kBytes, tag_of(name)) +
                                wire_field(2, kFixed32, little_endian(value.get<float>())));
    }
    time += row.value("train_seconds", 0.0) + row.value("eval_seconds", 0.0);
    records += event_record(
        time, wire_field(2, kVarint, varint(row["epoch"])) + wire_field(5, kBytes, summary));
  }
  fs::create_directories(folder);
  // An append that is cut short leaves a prefix, which the next call completes.
  if (before.empty() || !records.starts_with(before)) return write_atomically(file, records);
  std::ofstream(file, std::ios::binary | std::ios::app)
      << std::string_view(records).substr(before.size());
}

}  // namespace trainer
