#pragma once

namespace trainer {

/// The whole program. Call it from main(), after any register_model(), and return what it returns.
int run_cli(int argc, char** argv);

}  // namespace trainer
