#include "tools/export/export.h"

#include <spdlog/spdlog.h>

#include "cli/commands.h"
#include "core/json.h"
#include "core/text.h"
#include "tools/export/export_onnx.h"

namespace trainer::cli {

Action export_command(CLI::App& command) {
  struct Arguments : ExperimentArguments {
    std::string out;
    std::string format = "timm";
    bool with_preprocessing = false;
  };
  const auto arguments = std::make_shared<Arguments>();
  arguments->declare_weights(command);
  arguments->declare(command);
  command.add_option("--out", arguments->out, "The folder to write")->type_name("DIR")->required();
  command.add_option("--format", arguments->format, "A folder that timm opens, or model.onnx")
      ->check(CLI::IsMember({"timm", "onnx"}))
      ->capture_default_str();
  command.add_flag("--with-preprocessing", arguments->with_preprocessing,
                   "The ONNX graph takes uint8 pictures of any size, and gives probabilities");
  return [arguments] {
    if (arguments->format == "onnx") {
      spdlog::info("Exported {}", export_onnx(arguments->load(), arguments->weights, arguments->out,
                                              arguments->with_preprocessing));
      return 0;
    }
    if (arguments->with_preprocessing) throw InputError("--with-preprocessing needs --format onnx");
    if (export_model(arguments->load(), arguments->weights, arguments->out)) {
      spdlog::info("Exported. In Python: timm.create_model({}, pretrained=True)",
                   Json("local-dir:" + to_valid_utf8(arguments->out)).dump());
    } else {
      spdlog::warn(
          "exported, but timm does not have this architecture; safetensors.torch.load_file reads "
          "the weights, and --format onnx writes a model that runs");
    }
    return 0;
  };
}

}  // namespace trainer::cli
