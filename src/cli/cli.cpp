#include <c10/util/Logging.h>

#include <csignal>

#include "cli/commands.h"
#include "config/timm_args.h"
#include "core/log.h"
#include "core/text.h"
#include "device/device.h"
#include "runtime/failure.h"
#include "trainer/cli/cli.h"
#include "trainer/dist/group.h"

namespace trainer::cli {
namespace {

constexpr int kFailed = 1;
constexpr int kBadInput = 2;

void report_failure(const std::exception& error) {
  const std::string message = without_secrets(explain_failure(error));
  spdlog::error("{}", message);
  report_to_launcher(message);
}

int run(int argc, char** argv) {
  CLI::App app("Trains image and video classifiers from an experiment folder.", "trainer");
  app.set_version_flag("--version", [] {
    return fmt::format("trainer {} ({}, {})", TRAINER_VERSION, compute_versions(), nccl_version());
  });
  app.require_subcommand(0, 1);
  const Action train = train_command(app);
  std::map<CLI::App*, Action> actions;
  const auto add = [&](const char* name, const char* help, Action (*declare)(CLI::App&),
                       const char* example) {
    CLI::App* command = app.add_subcommand(name, help);
    actions.emplace(command, declare(*command));
    command->footer(fmt::format("Example: trainer {} {}", name, example));
  };
  add("init", "Write a new experiment folder", init_command, "exp --data photos");
  add("check", "Check the config and the data without training", check_command, "--folder exp");
  add("eval", "Score weights on a split, or on other labelled data", eval_command,
      "--folder exp --predictions val.csv");
  add("predict", "Give each file its class, tags or numbers", predict_command,
      "--checkpoint model_best.pth.tar --csv --topk 1 photos");
  add("embed", "Write the features of files, for NumPy", embed_command,
      "--folder exp --out features photos");
  add("report", "Rewrite report.html", report_command, "--folder exp");
  add("compare", "Show runs side by side", compare_command, "exp1 exp2 --out compare.html");
  add("export", "Write a model for timm, or as ONNX", export_command,
      "--folder exp --format onnx --out model");
  add("models", "List the models, with 1000 classes and their default input", models_command,
      "'resnet*d'");
  add("keys", "Print the reference of config keys", keys_command, "--schema > config.schema.json");
  add("bench", "Time the loader or the training step alone", bench_command, "step --folder exp");
  add("selftest", "Check this machine's fast paths, and a model's gradients", selftest_command,
      "--folder exp");
  app.footer(
      "Examples:\n"
      "  trainer init exp --data photos\n"
      "  trainer check --folder exp\n"
      "  trainer --folder exp solver.epochs=20\n"
      "  trainer predict --folder exp photo.jpg\n"
      "  trainer export --folder exp --out model");

  try {
    app.parse(argc, argv);
  } catch (const CLI::ExtrasError& error) {
    const std::vector<std::string> unknown = app.remaining(/*recurse=*/true);
    if (const auto answer = answer_timm_flags(unknown, std::vector<std::string>(argv, argv + argc)))
      throw InputError("{}", *answer);
    app.exit(error);
    return kBadInput;
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : kBadInput;
  }
  if (app.get_subcommands().empty()) return train();
  CLI::App* command = app.get_subcommands().front();
  for (const CLI::Option* option : app.get_options()) {
    if (option->count() > 0)
      throw InputError("put the command first: trainer {} --folder ...", command->get_name());
  }
  if (matches_any(command->get_name(), {"init", "check", "compare", "export"}))
    hide_repeated_messages();
  return actions.at(command)();
}

}  // namespace
}  // namespace trainer::cli

int trainer::run_cli(int argc, char** argv) {
  std::signal(SIGXFSZ, SIG_IGN);  // a write past the size limit then fails with a message
  // No message shows a backtrace, and spelling one out crashes when memory is short.
  c10::SetStackTraceFetcher([] { return std::string(); });
  // Memory may run out where nothing can throw, as in a library's thread.
  std::set_terminate([] {
    try {
      if (std::current_exception()) throw;
    } catch (const std::exception& error) {
      cli::report_failure(error);
      std::_Exit(cli::kFailed);
    }
    std::abort();
  });
  try {
    init_logging(0);
    return cli::run(argc, argv);
  } catch (const std::exception& error) {
    cli::report_failure(error);
    return dynamic_cast<const InputError*>(&error) != nullptr ? cli::kBadInput : cli::kFailed;
  }
}
