#include <csignal>

#include "cli/commands.h"
#include "trainer/core/log.h"
#include "trainer/engine/failure.h"

namespace trainer::cli {
namespace {

constexpr int kFailed = 1;
constexpr int kBadInput = 2;

int run(int argc, char** argv) {
  CLI::App app("Trains image classifiers from an experiment folder.", "trainer");
  app.set_version_flag("--version", "trainer " TRAINER_VERSION);
  app.require_subcommand(0, 1);
  const Action train = train_command(app);
  std::map<CLI::App*, Action> actions;
  const auto add = [&](const char* name, const char* help, Action (*declare)(CLI::App&)) {
    CLI::App* command = app.add_subcommand(name, help);
    actions.emplace(command, declare(*command));
  };
  add("init", "Write a new experiment folder", init_command);
  add("eval", "Score weights on the val split", eval_command);
  add("predict", "Classify image files", predict_command);
  add("models", "List the models", models_command);
  add("keys", "Print the reference of config keys", keys_command);
  add("bench", "Time the loader or the training step alone", bench_command);
  add("selftest", "Check this machine's fast paths against their references", selftest_command);
  app.footer(
      "Examples:\n"
      "  trainer init exp --demo\n"
      "  trainer --folder exp solver.epochs=20\n"
      "  trainer predict --folder exp photo.jpg");
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : kBadInput;
  }
  if (app.get_subcommands().empty()) return train();
  CLI::App* command = app.get_subcommands().front();
  for (const CLI::Option* option : app.get_options()) {
    if (option->count() > 0)
      throw InputError("put the command first: trainer {} --folder ...", command->get_name());
  }
  return actions.at(command)();
}

}  // namespace
}  // namespace trainer::cli

int main(int argc, char** argv) {
  using namespace trainer;
  std::signal(SIGXFSZ, SIG_IGN);  // a write past the size limit then fails with a message
  try {
    init_logging(0);
    return cli::run(argc, argv);
  } catch (const std::exception& error) {
    spdlog::error("{}", explain_failure(error));
    return dynamic_cast<const InputError*>(&error) != nullptr ? cli::kBadInput : cli::kFailed;
  }
}
