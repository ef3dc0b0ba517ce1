// TFRecords of Event messages.

#include "report/tensorboard.h"

#include <crc32c/crc32c.h>

#include <bit>
#include <chrono>

#include "core/error.h"
#include "core/folders.h"
#include "core/protobuf.h"

namespace trainer {
namespace {

using protobuf::little_endian;

std::string masked_crc32c(std::string_view bytes) {
  const uint32_t crc = crc32c::Crc32c(std::to_address(bytes.begin()), bytes.size());
  return little_endian<uint32_t>(std::rotr(crc, 15) + 0xa282ead8U);
}

constexpr std::string_view kVersion = "brain.Event:2";
constexpr size_t kFramingBytes = 16;     // a record's length and its two checksums
constexpr size_t kFirstTimeOffset = 13;  // after a length, its checksum and the field's tag

std::string event_record(double time, const std::string& fields) {
  const std::string event = protobuf::real(1, time) + fields;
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

// The start of a session makes TensorBoard forget what earlier files say from this step on.
std::string opening_records(double time, int64_t step) {
  return event_record(time, protobuf::bytes(3, kVersion)) +
         event_record(time,
                      protobuf::integer(2, step) + protobuf::bytes(7, protobuf::integer(1, 1)));
}

std::string scalars_record(double time, int64_t step, const Json& row) {
  std::string summary;
  for (const auto& [name, value] : row.items()) {
    if (name == "epoch" || !value.is_number()) continue;
    summary += protobuf::bytes(
        1, protobuf::bytes(1, tag_of(name)) + protobuf::real(2, value.get<float>()));
  }
  return event_record(time, protobuf::integer(2, step) + protobuf::bytes(5, summary));
}

// Where the last opening records start, and where the last record that is whole ends.
std::pair<size_t, size_t> last_session(std::string_view bytes) {
  size_t start = 0;
  size_t end = 0;
  for (uint64_t length = 0; bytes.size() - end >= kFramingBytes; end += kFramingBytes + length) {
    const std::string_view record = bytes.substr(end);
    record.copy(reinterpret_cast<char*>(&length), sizeof length);
    if (length > record.size() - kFramingBytes) break;
    const std::string_view event = record.substr(12, length);
    if (record.substr(12 + length, 4) != masked_crc32c(event) || event.empty()) break;
    if (event.ends_with(kVersion)) start = end;
  }
  return {start, end};
}

}  // namespace

void StepEvents::add(int64_t update, const Json& scalars) {
  if (!file_.is_open()) {
    std::error_code absent;  // a run goes on without its curves
    fs::create_directories(folder_, absent);
    const auto earlier = std::distance(fs::directory_iterator(folder_, absent), {});
    file_.open(folder_ / fmt::format("events.out.tfevents.{:06}", earlier), std::ios::binary);
    file_ << opening_records(seconds_since_1970(), first_update_);
  }
  file_ << scalars_record(seconds_since_1970(), update, scalars) << std::flush;
}

void write_events(const fs::path& folder, std::span<const Json> rows) {
  fs::create_directories(folder);
  const fs::path file = folder / "events.out.tfevents.trainer";
  const std::string before = is_file(file) ? read_file(file, SIZE_MAX) : "";
  const auto [start, end] = last_session(before);
  const std::string_view session = std::string_view(before).substr(start, end - start);
  double time = seconds_since_1970();
  if (session.size() >= kFirstTimeOffset + sizeof time)
    session.copy(reinterpret_cast<char*>(&time), sizeof time, kFirstTimeOffset);

  std::string records = opening_records(time, 0);
  for (const Json& row : rows) {
    time += row.value("train_seconds", 0.0) + row.value("eval_seconds", 0.0);
    records += scalars_record(time, row["epoch"], row);
  }
  // A running TensorBoard never reads anything again, so a changed past is a further session.
  if (records.starts_with(session)) records.erase(0, session.size());
  if (end < before.size()) fs::resize_file(file, end);
  if (!(std::ofstream(file, std::ios::binary | std::ios::app) << records << std::flush))
    throw Error("cannot write {}", file);
}

}  // namespace trainer
