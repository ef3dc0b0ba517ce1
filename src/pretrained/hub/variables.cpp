#include "pretrained/hub/variables.h"

#include "core/folders.h"
#include "core/system.h"
#include "core/text.h"

namespace trainer::hub {
namespace {

std::optional<std::string> first_variable(std::initializer_list<const char*> names) {
  for (const char* name : names) {
    if (auto value = environment_variable(name)) return value;
  }
  return std::nullopt;
}

bool is_on(std::initializer_list<const char*> names) {
  const std::string value = to_lower(first_variable(names).value_or(""));
  return value == "1" || value == "on" || value == "yes" || value == "true";
}

// Dockerfiles and .env files leave ~, $NAME and ${NAME} as they are.
fs::path path_in(std::initializer_list<const char*> names, const fs::path& fallback) {
  const fs::path written = first_variable(names).value_or(fallback);
  fs::path path;
  for (const fs::path& part : written) {
    std::string name = part == "~" && path.empty() ? "$HOME" : part.string();
    const bool is_variable = name.starts_with('$');
    std::erase_if(name, [](char c) { return c == '$' || c == '{' || c == '}'; });
    const auto value = is_variable ? environment_variable(name.c_str()) : std::nullopt;
    path /=
        value && !path.empty() ? fs::path(*value).relative_path() : fs::path(value.value_or(part));
  }
  return fs::absolute(path);
}

fs::path home() {
  return path_in({"HF_HOME"}, path_in({"XDG_CACHE_HOME"}, "~/.cache") / "huggingface");
}

}  // namespace

std::string endpoint() {
  std::string url = environment_variable("HF_ENDPOINT").value_or("https://huggingface.co");
  while (url.ends_with('/')) url.pop_back();
  return url;
}

fs::path cache_folder() {
  return path_in({"HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE"}, home() / "hub");
}

fs::path assets_folder() {
  return path_in({"HF_ASSETS_CACHE", "HUGGINGFACE_ASSETS_CACHE"}, home() / "assets") / "trainer";
}

std::string token() {
  if (is_on({"HF_HUB_DISABLE_IMPLICIT_TOKEN"})) return "";
  const fs::path file = path_in({"HF_TOKEN_PATH"}, home() / "token");
  const auto given = first_variable({"HF_TOKEN", "HUGGING_FACE_HUB_TOKEN"});
  return std::string(trim(given ? *given : (is_file(file) ? read_file(file, 4096) : "")));
}

bool is_offline() { return is_on({"HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE"}); }

}  // namespace trainer::hub
