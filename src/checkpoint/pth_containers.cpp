#include "checkpoint/pth_containers.h"

#include <caffe2/serialize/inline_container.h>
#include "checkpoint/checksums.h"
#include "core/error.h"
#include "core/text.h"

namespace trainer {
namespace {

using Kind = PickleValue::Kind;

class MemoryReader final : public caffe2::serialize::ReadAdapterInterface {
 public:
  explicit MemoryReader(std::string_view bytes) : bytes_(bytes) {}

  size_t size() const override { return bytes_.size(); }
  size_t read(uint64_t position, void* target, size_t count, const char* /*what*/) const override {
    return position > bytes_.size() ? 0 : bytes_.copy(static_cast<char*>(target), count, position);
  }

 private:
  std::string_view bytes_;
};

std::string_view bytes_of(const c10::Storage& storage) {
  return {static_cast<const char*>(storage.data()), storage.nbytes()};
}

// The zip file's records, each read and verified once.
class Archive {
 public:
  explicit Archive(std::string_view bytes)
      : zip_(std::make_shared<MemoryReader>(bytes)), unread_bytes_(bytes.size()) {
    if (zip_.hasRecord("constants.pkl"))
      throw InputError("it is a TorchScript program; save its state_dict()");
    if (zip_.hasRecord("byteorder") && bytes_of(record("byteorder")) != "little") {
      throw InputError("it is not little-endian");
    }
    if (!zip_.hasRecord(kChecksumRecord)) return;
    const std::vector<std::string_view> lines = split(bytes_of(record(kChecksumRecord)), '\n');
    checksums_.insert(lines.begin(), lines.end());
  }

  const c10::Storage& record(const std::string& name) {
    if (const auto found = records_.find(name); found != records_.end()) return found->second;
    // torch.save does not compress, so the records together fit in the file.
    const size_t size = zip_.getRecordSize(name);
    if (size > unread_bytes_)
      throw InputError("its record {} is larger than the file", to_valid_utf8(name));
    unread_bytes_ -= size;
    c10::Storage storage({}, size, std::get<0>(zip_.getRecord(name)));
    if (!checksums_.empty() && !checksums_.contains(checksum_line(name, bytes_of(storage)))) {
      throw InputError("its record {} fails its checksum", to_valid_utf8(name));
    }
    return records_[name] = std::move(storage);
  }

 private:
  caffe2::serialize::PyTorchStreamReader zip_;
  size_t unread_bytes_;
  std::map<std::string, c10::Storage> records_;
  std::set<std::string_view> checksums_;
};

class ZipContainer final : public PthContainer {
 public:
  explicit ZipContainer(std::string_view bytes)
      : archive_(bytes), pickle_(bytes_of(archive_.record("data.pkl"))) {}

  const PickleValue& root() const override { return pickle_.root(); }
  const c10::Storage& storage(std::string_view key) override {
    return archive_.record(fmt::format("data/{}", key));
  }

 private:
  Archive archive_;
  Pickle pickle_;
};

// Five pickles: a magic number, a version, facts about the machine, the content, and the keys of
// the storages. Those follow, each as a count of elements and the elements.
class LegacyContainer final : public PthContainer {
 public:
  explicit LegacyContainer(std::string_view bytes) : content_(after_pickles(bytes, 3)) {
    std::map<std::string_view, uint64_t> element_sizes;
    for (const PickleValue& value : content_.values()) {
      // Other references are to the source text of pickled classes.
      if (value.kind != Kind::kPersistent ||
          item(*value.argument, 0, Kind::kText).text != "storage")
        continue;
      const StorageReference reference(value);
      element_sizes[reference.key] = at::elementSize(reference.dtype);
    }
    const Pickle keys(content_.rest());
    std::string_view rest = keys.rest();
    for (const PickleValue* key : keys.root().items) {
      uint64_t count = 0;
      const size_t count_bytes = rest.copy(reinterpret_cast<char*>(&count), sizeof count);
      rest.remove_prefix(count_bytes);
      const uint64_t element_size = element_sizes[key->text];
      if (count_bytes != sizeof count || element_size == 0 || count > rest.size() / element_size)
        throw InputError("it is damaged or cut short");
      const c10::Storage storage({}, static_cast<int64_t>(count * element_size),
                                 at::getCPUAllocator());
      rest.remove_prefix(rest.copy(static_cast<char*>(storage.mutable_data()), storage.nbytes()));
      storages_[key->text] = storage;
    }
  }

  const PickleValue& root() const override { return content_.root(); }

  const c10::Storage& storage(std::string_view key) override {
    if (!storages_.contains(key)) throw InputError("it lacks the data of a tensor");
    return storages_.at(key);
  }

 private:
  static std::string_view after_pickles(std::string_view bytes, int count) {
    return count == 0 ? bytes : after_pickles(Pickle(bytes).rest(), count - 1);
  }

  Pickle content_;
  std::map<std::string_view, c10::Storage> storages_;
};

at::ScalarType dtype_of(std::string_view storage_class) {
  static const std::map<std::string_view, at::ScalarType> dtypes{
      {"FloatStorage", at::kFloat}, {"DoubleStorage", at::kDouble},
      {"HalfStorage", at::kHalf},   {"BFloat16Storage", at::kBFloat16},
      {"LongStorage", at::kLong},   {"IntStorage", at::kInt},
      {"ShortStorage", at::kShort}, {"CharStorage", at::kChar},
      {"ByteStorage", at::kByte},   {"BoolStorage", at::kBool}};
  const auto found = dtypes.find(storage_class);
  if (found == dtypes.end())
    throw InputError("it has tensors of the unsupported {}", to_valid_utf8(storage_class));
  return found->second;
}

}  // namespace

std::unique_ptr<PthContainer> open_zip_container(std::string_view bytes) {
  return std::make_unique<ZipContainer>(bytes);
}

std::unique_ptr<PthContainer> open_legacy_container(std::string_view bytes) {
  constexpr std::string_view kMagic = "\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19";
  if (bytes.substr(0, 32).find(kMagic) == std::string_view::npos) return nullptr;
  return std::make_unique<LegacyContainer>(bytes);
}

// Its argument is ("storage", class, key, ...).
StorageReference::StorageReference(const PickleValue& persistent)
    : dtype(dtype_of(item(*persistent.argument, 1, Kind::kGlobal).text)),
      key(item(*persistent.argument, 2, Kind::kText).text) {}

const PickleValue& item(const PickleValue& tuple, size_t index, Kind kind) {
  if (index >= tuple.items.size() || tuple.items[index]->kind != kind) {
    throw InputError("it describes a tensor in a way that torch.save does not");
  }
  return *tuple.items[index];
}

}  // namespace trainer
