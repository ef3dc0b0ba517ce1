#include "config/inputs.h"

namespace trainer {

std::vector<fs::path> input_files(const Config& config) {
  const Config::DataLoader& data = config.data_loader;
  std::vector<fs::path> files{data.label_file, data.class_map, data.exclude, data.corrections};
  for (const std::string& name : {data.train_split, data.val_split, data.test_split})
    files.insert(files.end(), {data.data_path / name, data.data_path / (name + ".csv")});
  for (const std::string& name : data.split_files) files.push_back(data.data_path / name);
  for (const fs::path& weights : {config.model.pretrained_path, config.model.initial_checkpoint,
                                  config.distill.teacher_checkpoint})
    files.insert(files.end(), {weights, weights / "model.safetensors"});
  std::erase_if(files,
                [](const fs::path& file) { return file.empty() || file == "model.safetensors"; });
  return files;
}

}  // namespace trainer
