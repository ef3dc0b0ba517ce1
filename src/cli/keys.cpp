#include "config/keys.h"

#include "cli/commands.h"
#include "core/text.h"

namespace trainer::cli {

Action keys_command(CLI::App& command) {
  const auto schema = std::make_shared<bool>();
  command.add_flag("--schema", *schema, "As a JSON Schema, which gives editors completion");
  return [schema] {
    print_line(*schema ? json_schema().dump(1) : std::string(trim(key_reference())));
    return 0;
  };
}

}  // namespace trainer::cli
