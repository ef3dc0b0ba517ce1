#include "config/yaml.h"

#include <fmt/std.h>

#include "core/encoding.h"
#include "core/error.h"
#include "core/text.h"

namespace trainer {
namespace {

// What editors, word processors and web pages slip in unseen.
std::string_view hidden_slip(std::string_view line) {
  const size_t indent = line.find_first_not_of(" \t");
  if (indent == std::string_view::npos || line[indent] == '#') return {};
  if (line.substr(0, indent).find('\t') != std::string_view::npos)
    return "the line is indented with a tab; YAML needs spaces";
  const std::string_view value = trim(line.substr(std::min(line.find(':'), line.size() - 1) + 1));
  const std::string_view unquoted = line.substr(0, line.find_first_of("\"'#"));
  if (unquoted.find("\u00a0") != std::string_view::npos)
    return "the line has a no-break space; type an ordinary one";
  if (value.starts_with("“") || value.starts_with("‘"))
    return "the value has curly quotes; type straight ones";
  return {};
}

}  // namespace

YAML::Node parse_yaml(std::string_view bytes, const fs::path& file) {
  const std::string text = decode_text(bytes, file);
  const std::vector<std::string_view> lines = split(text, '\n');
  bool has_content = false;
  bool document_ended = false;
  for (size_t i = 0; i < lines.size(); ++i) {
    if (const std::string_view slip = hidden_slip(lines[i]); !slip.empty())
      throw InputError("{}:{}: {}", file, i + 1, slip);
    const std::string_view content = trim(lines[i].substr(0, lines[i].find('#')));
    if (content == "---" || content == "...") {
      document_ended = has_content;
    } else if (!content.empty() && !content.starts_with('%')) {
      if (document_ended)
        throw InputError(
            "{}:{}: a second YAML document would be ignored; remove the line of --- above", file,
            i + 1);
      has_content = true;
    }
  }
  try {
    return YAML::Load(text);
  } catch (const YAML::Exception& error) {
    throw InputError("{}:{}: not valid YAML: {}", file, error.mark.line + 1, error.msg);
  }
}

// Looks one level deep at most, so aliases cannot make a small file expand.
Json as_written(const YAML::Node& node) {
  if (node.IsNull()) return nullptr;
  if (node.IsScalar()) return node.Scalar();
  if (node.IsMap()) return Json::object();
  Json items = Json::array();
  for (const YAML::Node& item : node)
    items.push_back(item.IsScalar() ? item.Scalar().substr(0, 200) : "...");
  return items;
}

}  // namespace trainer
