#include <regex>

#include "config/keys.h"
#include "core/text.h"
#include "support/paths.h"
#include "support/process.h"

// The docs may name only what exists.

namespace trainer::test {
namespace {

std::vector<std::string> found_in(const std::string& text, const char* pattern) {
  static std::map<std::string, std::regex> compiled;
  const std::regex& expression = compiled.try_emplace(pattern, pattern).first->second;
  return {std::sregex_token_iterator(text.begin(), text.end(), expression, 1), {}};
}

// The lines of code blocks, and the spans between backticks.
std::vector<std::string> code_in(const std::string& page) {
  std::vector<std::string> code;
  bool in_block = false;
  for (const std::string_view line : split(page, '\n')) {
    if (line.starts_with("```")) in_block = line == "```sh";
    if (in_block) code.emplace_back(line.substr(0, line.find(" #")));
    std::ranges::move(found_in(std::string(line), "`([^`]+)`"), std::back_inserter(code));
  }
  return code;
}

class Manual : public testing::Test {
 protected:
  std::vector<std::string> faults_in(const std::string& page, const fs::path& folder) {
    std::vector<std::string> faults;
    for (const std::string& code : code_in(page)) {
      for (const std::string& key : found_in(code, R"((?:^|[ '])(\w+\.\w+)(?=$|[ =:']))")) {
        if (is_unknown_key(key)) faults.push_back(key);
      }
      for (const std::string& line : found_in(code, "(?:^|[ /])trainer ((?:--|[a-z])[^&>]*)"))
        std::ranges::move(unknown_words(line), std::back_inserter(faults));
      for (const std::string& file : found_in(code, R"((?:^| )(scripts/[\w/.]+))")) {
        if (!fs::exists(fs::path(kSourceRoot) / file)) faults.push_back(file);
      }
    }
    for (const std::string& link : found_in(page, R"(\]\(([^):]+)\))")) {
      if (!leads_somewhere(link, page, folder)) faults.push_back(link);
    }
    return faults;
  }

 private:
  static bool is_unknown_key(const std::string& name) {
    const std::vector<std::string_view> parts = split(name, '.');
    const bool is_file =
        matches_any(std::string(parts[1]), {"json", "onnx", "safetensors", "cpp", "h", "md"});
    return std::ranges::count(all_keys(), parts[0], &Key::section) > 0 && !is_file &&
           find_key(name) == nullptr;
  }

  std::vector<std::string> unknown_words(const std::string& line) {
    const std::string command = line[0] == '-' ? "" : found_in(line, "^([a-z]+)")[0];
    if (!command.empty() && help_of("").find("\n  " + command + ' ') == std::string::npos)
      return {command};
    std::vector<std::string> flags = found_in(line, "[ [|](--[a-z_-]+)");
    if (command.empty()) flags.push_back(found_in(line, "^([a-z_-]+)")[0]);
    std::erase_if(flags, [&](const std::string& flag) {
      return std::ranges::count(found_in(help_of(command), "(--[a-z_-]+)"), flag) > 0;
    });
    return flags;
  }

  static bool leads_somewhere(const std::string& link, const std::string& page,
                              const fs::path& folder) {
    const std::vector<std::string_view> parts = split(link, '#');
    if (!fs::exists(folder / parts[0])) return false;
    if (parts.size() == 1) return true;
    const std::string target = parts[0].empty() ? page : read_text(folder / parts[0]);
    return std::ranges::any_of(found_in(target, "\n#+ (.*)"), [&](const std::string& heading) {
      std::string anchor = std::regex_replace(to_lower(heading), std::regex(R"([^\w -])"), "");
      std::ranges::replace(anchor, ' ', '-');
      return anchor == parts[1];
    });
  }

  const std::string& help_of(const std::string& command) {
    std::string& help = helps_[command];
    if (help.empty())
      help =
          run(Words{kExecutable} + (command.empty() ? Words{} : Words{command}) + Words{"--help"})
              .out;
    return help;
  }

  std::map<std::string, std::string> helps_;
};

TEST_F(Manual, NamesOnlyCommandsFlagsKeysScriptsAndPagesThatExist) {
  const fs::path root = kSourceRoot;
  EXPECT_THAT(faults_in("`trainer fly`, `trainer eval --fast`, `solver.rate=1`, `scripts/none.sh`, "
                        "[a](none.md), [b](README.md#none)\n```sh\ntrainer --folder x --again\n```",
                        root),
              ElementsAre("fly", "--fast", "solver.rate", "scripts/none.sh", "--again", "none.md",
                          "README.md#none"));
  std::vector<fs::path> pages{root / "README.md"};
  for (const fs::path& file : fs::directory_iterator(root / "docs")) {
    if (file.extension() == ".md") pages.push_back(file);
  }
  for (const fs::path& page : pages)
    EXPECT_THAT(faults_in(read_text(page), page.parent_path()), testing::IsEmpty()) << page;
}

}  // namespace
}  // namespace trainer::test
