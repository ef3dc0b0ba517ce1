#include "setup/earlier_run.h"

#include "checkpoint/header.h"
#include "core/folders.h"

namespace trainer {

Json earlier_config(const Config& config) {
  const fs::path folder = config.folder / "snapshot";
  std::vector<fs::path> files;
  for (const FolderEntry& entry :
       !config.restarts && is_folder(folder) ? list_folder(folder) : std::vector<FolderEntry>{}) {
    if (entry.name.ends_with(".pth.tar") &&
        (entry.name.starts_with("recovery-") || entry.name == "last.pth.tar" ||
         entry.name == "previous.pth.tar"))
      files.push_back(folder / entry.name);
  }
  if (files.empty() && !config.model.resume.empty()) files.push_back(config.model.resume);
  std::optional<RunState> newest;
  for (const fs::path& file : files) {
    std::optional<Snapshot> header = try_header(file);
    if (header && header->from_trainer && (!newest || header->state.position > newest->position))
      newest = std::move(header->state);
  }
  return newest ? newest->config : Json();
}

}  // namespace trainer
