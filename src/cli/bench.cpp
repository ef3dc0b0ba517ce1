#include "tools/bench/bench.h"

#include "cli/commands.h"
#include "core/system.h"

namespace trainer::cli {

Action bench_command(CLI::App& command) {
  struct Arguments : ExperimentArguments {
    std::string stage;
    int images = 0;
    std::string attention;
  };
  const auto arguments = std::make_shared<Arguments>();
  command.add_option("STAGE", arguments->stage, "What to time")
      ->required()
      ->check(CLI::IsMember({"loader", "step", "predict"}));
  arguments->declare(command);
  command
      .add_option("--images", arguments->images,
                  "By default 2000 for the loader, and else ten batches")
      ->check(CLI::Range(1, 2'000'000'000));

  command
      .add_option("--attention", arguments->attention,
                  "Hold LibTorch's attention to one back end, as a GPU uses it")
      ->check(CLI::IsMember({"flash", "cudnn", "efficient", "math"}));

  return [arguments] {
    if (!arguments->attention.empty()) choose_attention(arguments->attention);
    const Config config = arguments->load();
    const bool loader = arguments->stage == "loader";
    const int usual = loader ? 2000 : 10 * config.data_loader.batch_size;
    const auto time =
        loader ? time_loader : (arguments->stage == "step" ? time_step : time_predict);
    const Timing timing = time(config, arguments->images > 0 ? arguments->images : usual);
    const auto images = static_cast<double>(timing.images);
    print_line(Json{{"stage", arguments->stage},
                    {"images", timing.images},
                    {"seconds", timing.seconds},
                    {"images_per_s", images / timing.seconds},
                    {"cpu_seconds", timing.cpu_seconds},
                    {"images_per_cpu_s", images / timing.cpu_seconds},
                    {"peak_memory_bytes", timing.peak_memory_bytes},
                    {"macs_per_image", timing.macs_per_image},
                    {"fast_paths", timing.fast_paths},
                    {"cuda_graph", timing.replayed}}
                   .dump());
    return 0;
  };
}

}  // namespace trainer::cli
