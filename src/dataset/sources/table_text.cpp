#include "dataset/sources/table_text.h"

#include <algorithm>

#include "core/encoding.h"
#include "core/error.h"
#include "core/placeholders.h"
#include "dataset/sources/flag_list.h"
#include "dataset/sources/json_table.h"

namespace trainer {
namespace {

constexpr size_t kMaxTableBytes = size_t{1} << 30;
constexpr size_t kMaxJsonBytes = 256 << 20;
constexpr size_t kMaxLineBytes = 4 << 20;

}  // namespace

std::string_view with_short_lines(std::string_view text, const fs::path& origin) {
  // Each step goes to the last line end within reach.
  for (size_t start = 0; text.size() - start > kMaxLineBytes;) {
    const size_t end = text.substr(start, kMaxLineBytes + 1).rfind('\n');
    if (end == std::string_view::npos) {
      throw InputError("{}:{}: the line is longer than the limit of {} MiB", origin,
                       std::ranges::count(text.substr(0, start), '\n') + 1, kMaxLineBytes >> 20);
    }
    start += end + 1;
  }
  return text;
}

std::string read_table_text(const fs::path& file) {
  const bool is_json = is_json_file(file);
  std::string text = decode_text(read_file(file, is_json ? kMaxJsonBytes : kMaxTableBytes), file);
  if (const auto stand_in = describe_placeholder(text))
    throw InputError("cannot read {}: {}", file, *stand_in);
  if (is_json) return json_as_table(text, file);
  std::optional<std::string> flags = flag_list_as_table(with_short_lines(text, file));
  return flags ? std::move(*flags) : std::move(text);
}

}  // namespace trainer
