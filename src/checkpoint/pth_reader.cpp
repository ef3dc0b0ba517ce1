
#include <cstring>
#include <map>
#include <set>

#include "checkpoint/pth.h"
#include "checkpoint/pth_containers.h"
#include "core/error.h"
#include "core/text.h"

namespace trainer {
namespace {

using Kind = PickleValue::Kind;

constexpr int kMaxDepth = 64;
// Counts values and their text. A shared value counts each time, so nesting cannot blow up.
constexpr int64_t kMaxExpandedBytes = 256 << 20;

std::vector<int64_t> integers(const PickleValue& tuple) {
  if (tuple.items.size() > kMaxDepth)
    throw InputError("it has a tensor of {} dimensions", tuple.items.size());
  std::vector<int64_t> values(tuple.items.size());
  for (size_t i = 0; i < values.size(); ++i) values[i] = item(tuple, i, Kind::kInteger).integer;
  return values;
}

class Converter {
 public:
  Converter(PthContainer& container, Tensors tensors) : container_(container), tensors_(tensors) {}

  c10::IValue convert(const PickleValue& value, int depth) {
    spend(64 + std::ssize(value.text), depth);
    switch (value.kind) {
      case Kind::kBool: return value.integer != 0;
      case Kind::kInteger: return value.integer;
      case Kind::kFloat: return value.real;
      case Kind::kText: return to_valid_utf8(value.text);
      case Kind::kList: return list(value, depth);
      case Kind::kDict: return dict(value, depth);
      case Kind::kCall: return call(value, depth);
      default: return {};
    }
  }

 private:
  void spend(int64_t bytes, int depth) {
    budget_ -= bytes;
    if (depth > kMaxDepth || budget_ < 0)
      throw InputError("its content is nested too deeply or too large");
  }

  c10::IValue list(const PickleValue& value, int depth) {
    c10::impl::GenericList items(c10::AnyType::get());
    for (const PickleValue* entry : value.items) items.push_back(convert(*entry, depth + 1));
    return items;
  }

  c10::IValue dict(const PickleValue& value, int depth) {
    c10::impl::GenericDict items(c10::AnyType::get(), c10::AnyType::get());
    for (size_t i = 0; i + 1 < value.items.size(); i += 2) {
      c10::IValue key = convert(*value.items[i], depth + 1);
      if (key.isInt()) key = std::to_string(key.toInt());
      if (key.isString()) items.insert_or_assign(key, convert(*value.items[i + 1], depth + 1));
    }
    return items;
  }

  c10::IValue call(const PickleValue& value, int depth) {
    if (value.is_call_of("collections", "OrderedDict")) {
      if (value.argument->items.empty()) return dict(value, depth);
      PickleValue entries;  // Python 2 passed a list of pairs
      for (const PickleValue* pair : value.argument->items[0]->items) {
        spend(64, depth);
        if (pair->items.size() == 2)
          entries.items.insert(entries.items.end(), pair->items.begin(), pair->items.end());
      }
      return dict(entries, depth);
    }
    if (value.is_call_of("torch._utils", "_rebuild_parameter")) {
      return convert(item(*value.argument, 0, Kind::kCall), depth + 1);
    }
    const bool is_tensor = value.is_call_of("torch._utils", "_rebuild_tensor_v2") ||
                           value.is_call_of("torch._utils", "_rebuild_tensor");
    if (is_tensor && tensors_ == Tensors::kLoad) return tensor(*value.argument);
    return {};
  }

  // The arguments are (storage, offset, sizes, strides, ...).
  at::Tensor tensor(const PickleValue& arguments) {
    budget_ -= 512;
    const StorageReference reference(item(arguments, 0, Kind::kPersistent));
    // as_strided refuses a view that reaches outside the storage.
    return at::empty({0}, reference.dtype)
        .set_(container_.storage(reference.key))
        .as_strided(integers(item(arguments, 2, Kind::kList)),
                    integers(item(arguments, 3, Kind::kList)),
                    item(arguments, 1, Kind::kInteger).integer);
  }

  PthContainer& container_;
  Tensors tensors_;
  int64_t budget_ = kMaxExpandedBytes;
};

}  // namespace

c10::IValue read_pth(std::string_view bytes, Tensors tensors) {
  if (bytes.empty()) throw InputError("it is empty");
  try {
    const auto container =
        bytes.starts_with("PK") ? open_zip_container(bytes) : open_legacy_container(bytes);
    if (!container) throw InputError("it is neither a file of torch.save nor safetensors");
    return Converter(*container, tensors).convert(container->root(), 0);
  } catch (const c10::Error& error) {
    const std::string_view detail = first_line(error.what_without_backtrace());
    if (detail.find("can't allocate memory") != std::string_view::npos) throw;
    throw InputError("it is damaged or cut short ({})",
                     to_valid_utf8(detail.substr(0, detail.find(". "))));
  }
}

}  // namespace trainer
