#include "config/config_file.h"

#include "config/yaml.h"
#include "core/text.h"

namespace trainer {
namespace {

std::string_view section_of(std::string_view name) {
  const size_t dot = name.find('.');
  return dot == std::string_view::npos ? "" : name.substr(0, dot);
}

// yaml-cpp drops comments as it parses. No value in a shipped config has a '#'.
std::string comment_in(std::string_view line) {
  const size_t mark = line.find('#');
  return mark == std::string_view::npos ? "" : std::string(trim(line.substr(mark + 1)));
}

// Other programs would take a bare 007 for a number, and a bare no for false. A last space would be
// lost.
bool needs_quotes(const std::string& text) {
  bool flag = false;
  return text.empty() || text.ends_with(' ') ||
         (std::isalpha(static_cast<unsigned char>(text[0])) == 0 && text[0] != '/') ||
         YAML::convert<bool>::decode(YAML::Node(text), flag);
}

void emit(YAML::Emitter& out, const Json& value, bool is_as_written) {
  if (value.is_array()) {
    out << YAML::Flow << YAML::BeginSeq;
    for (const Json& item : value) emit(out, item, is_as_written);
    out << YAML::EndSeq;
  } else if (value.is_string()) {
    const auto& text = value.get_ref<const std::string&>();
    if (!is_as_written && needs_quotes(text)) out << YAML::DoubleQuoted;
    out << text;
  } else if (value.is_null()) {
    out << YAML::Null;
  } else {
    out << yaml_value(value);
  }
}

}  // namespace

ConfigFile ConfigFile::from_text(const std::string& yaml) {
  const std::vector<std::string_view> lines = split(yaml, '\n');
  ConfigFile file;
  for (const std::string_view line : lines) {
    if (trim(line).starts_with('#')) file.add_heading(comment_in(line));
  }
  const auto add = [&](const std::string& prefix, const auto& entry) {
    file.entries_.push_back({prefix + entry.first.Scalar(), as_written(entry.second),
                             comment_in(lines.at(entry.first.Mark().line)), true});
  };
  for (const auto& outer : YAML::Load(yaml)) {
    if (!outer.second.IsMap()) add("", outer);
    for (const auto& inner : outer.second.IsMap() ? outer.second : YAML::Node())
      add(outer.first.Scalar() + '.', inner);
  }
  return file;
}

ConfigFile ConfigFile::of(const Config& config, bool with_defaults) {
  ConfigFile file;
  for (const Key& key : all_keys()) {
    if ((key.section() != "video" || config.is_video()) &&
        (with_defaults || config.was_given(key.name)))
      file.set(key, config);
  }
  return file;
}

void ConfigFile::set(const std::string& name, Json value, std::string comment) {
  const auto found = std::ranges::find(entries_, name, &Entry::name);
  (found == entries_.end() ? entries_.emplace_back() : *found) =
      Entry{name, std::move(value), std::move(comment)};
}

std::string ConfigFile::section_text(std::string_view section) const {
  YAML::Emitter out;
  if (!section.empty()) out << YAML::BeginMap << YAML::Key << std::string(section) << YAML::Value;
  out << YAML::BeginMap;
  for (const Entry& entry : entries_) {
    if (section_of(entry.name) != section) continue;
    out << YAML::Key << entry.name.substr(entry.name.find('.') + 1) << YAML::Value;
    emit(out, entry.value, entry.is_as_written);
    if (!entry.comment.empty()) out << YAML::Comment(entry.comment);
  }
  out << YAML::EndMap;
  if (!section.empty()) out << YAML::EndMap;
  return std::string(trim(out.c_str())) + '\n';
}

std::string ConfigFile::text() const {
  std::vector<std::string_view> sections;
  for (const Entry& entry : entries_) {
    const std::string_view section = section_of(entry.name);
    if (std::ranges::count(sections, section) == 0)
      sections.insert(section.empty() ? sections.begin() : sections.end(), section);
  }
  std::string text;
  for (const std::string& line : heading_) {
    YAML::Emitter out;
    text += fmt::format("{}\n", (out << YAML::Comment(line)).c_str());
  }
  for (const std::string_view section : sections)
    text += (section.empty() ? "" : "\n") + section_text(section);
  return text;
}

}  // namespace trainer
