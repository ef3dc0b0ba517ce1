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
    OnnxOptions onnx;
  };
  const auto arguments = std::make_shared<Arguments>();
  arguments->declare_weights(command);
  arguments->declare(command);
  command.add_option("--out", arguments->out, "The folder to write")->type_name("DIR")->required();
  command.add_option("--format", arguments->format, "A folder that timm opens, or model.onnx")
      ->check(CLI::IsMember({"timm", "onnx"}))
      ->capture_default_str();
  command.add_flag("--with-preprocessing", arguments->onnx.with_preprocessing,
                   "The ONNX graph takes uint8 pictures of any size, and answers as predict does");
  command.add_flag("--int8", arguments->onnx.int8,
                   "The ONNX graph computes in int8 wherever that keeps its answers");
  return [arguments] {
    if (arguments->format == "onnx") {
      spdlog::info("Exported {}", export_onnx(arguments->load(), arguments->weights, arguments->out,
                                              arguments->onnx));
      return 0;
    }
    if (const auto [with_preprocessing, int8] = arguments->onnx; with_preprocessing || int8)
      throw InputError("{} needs --format onnx", int8 ? "--int8" : "--with-preprocessing");
    if (const std::string obstacle =
            export_model(arguments->load(), arguments->weights, arguments->out);
        obstacle.empty()) {
      spdlog::info("Exported. In Python: timm.create_model({}, pretrained=True)",
                   Json("local-dir:" + to_valid_utf8(arguments->out)).dump());
    } else {
      spdlog::warn(
          "exported, but {}; trainer opens the folder, safetensors.torch.load_file reads the "
          "weights, and --format onnx writes a model that runs",
          obstacle);
    }
    return 0;
  };
}

}  // namespace trainer::cli
