#include "trainer/tools/export.h"

#include <spdlog/spdlog.h>

#include "cli/commands.h"
#include "trainer/core/json.h"
#include "trainer/core/text.h"

namespace trainer::cli {

Action export_command(CLI::App& command) {
  struct Arguments : ExperimentArguments {
    std::string out;
  };
  const auto arguments = std::make_shared<Arguments>();
  arguments->declare_weights(command);
  arguments->declare(command);
  command.add_option("--out", arguments->out, "The folder to write")->type_name("DIR")->required();
  return [arguments] {
    if (export_model(arguments->load(), arguments->weights, arguments->out)) {
      spdlog::info("Exported. In Python: timm.create_model({}, pretrained=True)",
                   Json("local-dir:" + to_valid_utf8(arguments->out)).dump());
    } else {
      spdlog::warn(
          "exported, but timm does not have this architecture; safetensors.torch.load_file reads "
          "the weights");
    }
    return 0;
  };
}

}  // namespace trainer::cli
