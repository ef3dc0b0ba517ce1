#include "trainer/config/keys.h"

#include "cli/commands.h"
#include "trainer/core/text.h"

namespace trainer::cli {

Action keys_command(CLI::App& /*command*/) {
  return [] {
    print_line(std::string(trim(key_reference())));
    return 0;
  };
}

}  // namespace trainer::cli
