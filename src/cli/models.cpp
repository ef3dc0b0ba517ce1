#include <fmt/ranges.h>

#include "cli/commands.h"
#include "core/text.h"
#include "tools/catalog/catalog.h"

namespace trainer::cli {

namespace {

void print_layers(const std::string& model) {
  constexpr std::string_view kRow = "{:<56}{:>16}{:>12}{:>14}";
  const std::vector<LayerProfile> layers = layers_of(model);
  print_line(fmt::format(kRow, "layer", "output", "parameters", "MACs"));
  LayerProfile total{"total", {}};
  const auto print = [&](const LayerProfile& layer) {
    print_line(fmt::format(kRow, layer.name, fmt::format("{}", fmt::join(layer.output, "x")),
                           layer.parameters, layer.macs));
  };
  for (const LayerProfile& layer : layers) {
    print(layer);
    total.parameters += layer.parameters;
    total.macs += layer.macs;
  }
  print(total);
}

}  // namespace

Action models_command(CLI::App& command) {
  const auto by_layer = std::make_shared<bool>();
  command.add_flag("--layers", *by_layer, "List the layers of the one model that PATTERN names");
  const auto pattern = std::make_shared<std::string>();
  command.add_option("PATTERN", *pattern, "Part of a name, or a pattern such as 'resnet*d'");

  return [pattern, by_layer] {
    if (*by_layer) {
      print_layers(*pattern);
      return 0;
    }
    const std::vector<ModelSummary> models = summarize_models(*pattern);
    if (models.empty())
      throw InputError("no model matches '{}'; `trainer models` lists all", *pattern);
    constexpr std::string_view kRow = "{:<36}{:>6}{:>12}{:>10}";
    print_line(fmt::format(kRow, "model", "input", "parameters", "MACs"));
    for (const ModelSummary& model : models) {
      print_line(fmt::format(kRow, model.name, model.input_size, model.parameters,
                             format_count(model.macs)));
    }
    return 0;
  };
}

}  // namespace trainer::cli
