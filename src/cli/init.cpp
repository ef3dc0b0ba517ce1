#include "tools/init/init.h"

#include <fmt/ranges.h>
#include <fmt/std.h>
#include <spdlog/spdlog.h>

#include "cli/commands.h"
#include "core/text.h"

namespace trainer::cli {

Action init_command(CLI::App& command) {
  struct Arguments : InitOptions {
    fs::path folder;
  };
  const auto arguments = std::make_shared<Arguments>();
  command.add_option("DIR", arguments->folder, "The folder to create")->required();
  command.add_option("overrides", arguments->overrides,
                     "Keys to write into the config, such as solver.lr=0.1");
  CLI::Option* data =
      command
          .add_option(
              "--data", arguments->data,
              "A folder of images or videos as it was downloaded, or a table of paths and labels")
          ->type_name("PATH");
  CLI::Option* from =
      command.add_option("--from", arguments->timm_args, "Convert the args.yaml of a timm run")
          ->type_name("FILE");
  command.add_flag("--demo", arguments->demo, "Draw a small data set of shapes to train on")
      ->excludes(data, from);
  command
      .add_option("--recipe", arguments->recipe,
                  fmt::format("With --data: {}; by default, the probe as suits the machine. With "
                              "--demo: image or video",
                              fmt::join(recipe_names(), ", ")))
      ->type_name("NAME")
      ->excludes(from);
  CLI::Option* teacher =
      command
          .add_option("--teacher", arguments->student.teacher,
                      "Plan a small model that learns from this run, on its data and splits")
          ->type_name("RUN")
          ->excludes(data, from, "--demo", "--recipe");
  command
      .add_option("--unlabelled", arguments->student.unlabelled,
                  "More pictures, which only the teacher labels")
      ->type_name("PATH")
      ->needs(teacher);
  command
      .add_option(
          "--latency-ms", arguments->student.latency_ms,
          "The student's time for one picture on one thread; by default a tenth of the teacher's")
      ->type_name("N")
      ->check(CLI::Range(0.001, 1e6))
      ->needs(teacher);
  command
      .add_option("--minutes", arguments->minutes,
                  "Plan the best run that takes about this long on this machine")
      ->type_name("N")
      ->check(CLI::Range(0.01, 1e6))
      ->needs(data)
      ->excludes(from);
  return [arguments] {
    if (arguments->data.empty() && arguments->timm_args.empty() && !arguments->demo &&
        arguments->student.teacher.empty())
      throw InputError("give --data PATH, --teacher RUN, --from args.yaml or --demo");
    init_experiment(arguments->folder, *arguments);
    spdlog::info("Wrote {0}. Next: trainer check --folder {1}, then trainer --folder {1}",
                 arguments->folder / "config.yaml", shell_word(arguments->folder));
    return 0;
  };
}

}  // namespace trainer::cli
