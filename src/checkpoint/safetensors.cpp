#include "checkpoint/safetensors.h"

#include <c10/util/safe_numerics.h>

#include <nlohmann/json.hpp>

#include "core/error.h"
#include "core/text.h"

// The format: a header's length in eight bytes, the header in JSON, and the tensors' bytes.

namespace trainer {
namespace {

constexpr uint64_t kMaxHeaderBytes = 16 << 20;
constexpr size_t kMaxDimensions = 64;

const std::map<std::string, at::ScalarType> kDtypeNames{
    {"F32", at::kFloat}, {"F64", at::kDouble}, {"F16", at::kHalf},  {"BF16", at::kBFloat16},
    {"I64", at::kLong},  {"I32", at::kInt},    {"I16", at::kShort}, {"I8", at::kChar},
    {"U8", at::kByte},   {"BOOL", at::kBool}};

at::ScalarType dtype_named(const std::string& name) {
  if (!kDtypeNames.contains(name))
    throw InputError("it has tensors of the unsupported type {}", name);
  return kDtypeNames.at(name);
}

std::vector<int64_t> counts(const nlohmann::json& array) {
  if (!array.is_array() || array.size() > kMaxDimensions)
    throw InputError("its header has a malformed list");
  std::vector<int64_t> values;
  for (const nlohmann::json& value : array) {
    if (!value.is_number_unsigned() || value.get<uint64_t>() > uint64_t{1} << 48)
      throw InputError("its header has an impossible size");
    values.push_back(value.get<int64_t>());
  }
  return values;
}

}  // namespace

StateDict read_safetensors(std::string_view bytes) {
  uint64_t length = 0;
  bytes.remove_prefix(bytes.copy(reinterpret_cast<char*>(&length), sizeof length));
  if (length > kMaxHeaderBytes)
    throw InputError("its header is larger than {} MiB", kMaxHeaderBytes >> 20);
  if (length > bytes.size()) throw InputError("it is cut short");
  const std::string_view data = bytes.substr(length);
  try {
    StateDict state;
    uint64_t unclaimed = data.size();
    const nlohmann::json header = nlohmann::json::parse(bytes.substr(0, length));
    for (const auto& [name, entry] : header.items()) {
      if (name == "__metadata__") continue;
      const at::ScalarType dtype = dtype_named(entry.at("dtype").get<std::string>());
      const std::vector<int64_t> shape = counts(entry.at("shape"));
      const std::vector<int64_t> range = counts(entry.at("data_offsets"));
      uint64_t size = at::elementSize(dtype);
      bool fits = range.size() == 2 && range[0] <= range[1];
      for (const uint64_t side : shape) fits = fits && !c10::mul_overflows(size, side, &size);
      if (!fits || std::cmp_not_equal(size, range[1] - range[0]))
        throw InputError("the shape of {} does not match its size", name);
      if (range[1] > std::ssize(data) || size > unclaimed)
        throw InputError("it is cut short, in {}", name);
      unclaimed -= size;
      const at::Tensor tensor = at::empty(shape, dtype);
      data.copy(static_cast<char*>(tensor.data_ptr()), size, range[0]);
      state.emplace_back(name, tensor);
    }
    return state;
  } catch (const nlohmann::json::exception& error) {
    throw InputError("its header is damaged ({})", to_valid_utf8(error.what()));
  } catch (const c10::Error& error) {
    if (std::string_view(error.what_without_backtrace()).find("can't allocate memory") !=
        std::string_view::npos)
      throw;
    throw InputError("its header has an impossible shape");
  }
}

void write_safetensors(const StateDict& state, const ByteSink& sink) {
  StateDict tensors = copy_to_host(state);
  // The widest first, which keeps each one aligned.
  std::ranges::stable_sort(tensors, std::greater{},
                           [](const auto& entry) { return entry.second.element_size(); });
  nlohmann::json header{{"__metadata__", {{"format", "pt"}}}};
  size_t offset = 0;
  for (const auto& [name, tensor] : tensors) {
    const auto dtype = std::ranges::find(kDtypeNames, tensor.scalar_type(),
                                         [](const auto& entry) { return entry.second; });
    TORCH_CHECK(dtype != kDtypeNames.end(), name, " has a type that safetensors lacks");
    header[name] = {{"dtype", dtype->first},
                    {"shape", tensor.sizes().vec()},
                    {"data_offsets", {offset, offset + tensor.nbytes()}}};
    offset += tensor.nbytes();
  }
  std::string text = header.dump();
  text.resize((text.size() + 7) / 8 * 8, ' ');
  const uint64_t length = text.size();
  sink({reinterpret_cast<const char*>(&length), sizeof length});
  sink(text);
  for (const auto& [name, tensor] : tensors)
    sink({static_cast<const char*>(tensor.data_ptr()), tensor.nbytes()});
}

}  // namespace trainer
