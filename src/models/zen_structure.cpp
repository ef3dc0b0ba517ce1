#include "models/zen_structure.h"

#include <map>

#include "core/error.h"
#include "core/text.h"

namespace trainer {
namespace {

using Kind = ZenItem::Kind;

constexpr int64_t kMaxChannels = 16384;
constexpr int64_t kMaxRepeats = 1000;  // of all items together

const std::map<std::string, ZenItem, std::less<>>& kinds() {
  static const auto table = [] {
    std::map<std::string, ZenItem, std::less<>> items{{"SuperConvK1BNRELU", {Kind::kConv, 1}}};
    for (const int k : {3, 5, 7}) {
      items[fmt::format("SuperConvK{}BNRELU", k)] = {Kind::kConv, k};
      items[fmt::format("SuperResK{0}K{0}", k)] = {Kind::kPair, k};
      items[fmt::format("SuperResK1K{}K1", k)] = {Kind::kBottleneck, k};
      for (const int e : {1, 2, 4, 6})
        items[fmt::format("SuperResIDWE{}K{}", e, k)] = {Kind::kInverted, k, e};
    }
    return items;
  }();
  return table;
}

ZenItem parse_item(std::string_view name, std::string_view arguments) {
  const auto known = kinds().find(name);
  if (known == kinds().end()) {
    std::vector<std::string> names;
    for (const auto& entry : kinds()) names.push_back(entry.first);
    throw InputError("there is no such block; the nearest is {}",
                     nearest(name.substr(0, 40), names));
  }
  ZenItem item = known->second;
  std::vector fields{&item.inputs, &item.outputs, &item.stride, &item.bottleneck, &item.repeats};
  if (item.kind == Kind::kConv) std::erase(fields, &item.bottleneck);
  const std::vector<std::string_view> numbers =
      split(arguments.substr(arguments.find('|') + 1), ',');
  if (numbers.size() != fields.size())
    throw InputError("expected (in,out,stride,{}repeats)",
                     item.kind == Kind::kConv ? "" : "bottleneck,");
  for (size_t i = 0; i < fields.size(); ++i) {
    *fields[i] = parse_number<int64_t>(trim(numbers[i])).value_or(0);
    if (*fields[i] < 1 || *fields[i] > kMaxChannels)
      throw InputError("expected whole numbers from 1 to {}", kMaxChannels);
  }
  return item;
}

}  // namespace

std::vector<ZenItem> parse_zen_structure(std::string_view text) {
  if (text.starts_with("\xef\xbb\xbf")) text.remove_prefix(3);
  std::vector<ZenItem> items;
  int64_t repeats = 0;
  for (text = trim(text); !text.empty() || items.empty();) {
    const size_t open = text.find('(');
    const size_t close = text.find(')');
    const std::string_view written =
        text.substr(0, close == std::string_view::npos ? close : close + 1);
    try {
      if (close == std::string_view::npos || open > close)
        throw InputError("expected an item such as SuperConvK3BNRELU(3,32,2,1)");
      const ZenItem item =
          parse_item(trim(text.substr(0, open)), text.substr(open + 1, close - open - 1));
      if (!items.empty() && item.inputs != items.back().outputs)
        throw InputError("the item before it has {} outputs", items.back().outputs);
      repeats += item.repeats;
      if (repeats > kMaxRepeats) throw InputError("the repeats come to more than {}", kMaxRepeats);
      items.push_back(item);
    } catch (const InputError& error) {
      throw InputError("item {} of the structure, '{}': {}", items.size() + 1,
                       to_valid_utf8(written.substr(0, 80)), error.what());
    }
    text = trim(text.substr(written.size()));
  }
  return items;
}

}  // namespace trainer
