#include "support/experiment.h"

#include "core/text.h"
#include "support/paths.h"
#include "tools/init/demo.h"

namespace trainer::test {

TinyExperiment::TinyExperiment(int train_per_class, int val_per_class) {
  draw_demo_data(folder_ / "data", train_per_class, val_per_class);
  write_text(folder_ / "config.yaml", R"(seed: 3
device: cpu
data_loader:
  data_path: data
  batch_size: 8
  vbatch_size: 2
model:
  name: resnet8
augmentation:
  img_size: 24
solver:
  lr: 0.05
  epochs: 2
  warmup_epochs: 0
  cooldown_epochs: 0
  log_interval: 1
)");
}

Words TinyExperiment::command(const Words& arguments) const {
  return Words{kExecutable, "--folder", folder()} + arguments;
}

Outcome TinyExperiment::call(const Words& subcommand, const Words& arguments) const {
  return run(Words{kExecutable} + subcommand + Words{"--folder", folder()} + arguments);
}

Words TinyExperiment::torchrun(const Words& options, const Words& arguments) const {
  return Words{python(),
               "-m",
               "torch.distributed.run",
               "--no-python",
               "--master-addr=127.0.0.1",
               fmt::format("--master-port={}", free_port())} +
         options + command(arguments);
}

Snapshot TinyExperiment::snapshot(const std::string& name) const {
  return load_snapshot(folder_ / "snapshot" / (name + ".pth.tar"));
}

Summary TinyExperiment::summary() const {
  const std::string text = read_text(folder_ / "summary.csv");
  const auto lines = split(trim(text), '\n');
  const auto header = split(lines[0], ',');
  Summary rows(lines.size() - 1);
  for (size_t row = 0; row < rows.size(); ++row) {
    const auto cells = split(lines[row + 1], ',');
    for (size_t i = 0; i < header.size(); ++i) {
      if (header[i].ends_with("_seconds") || header[i] == "images_per_s") continue;
      rows[row][std::string(header[i])] = parse_number<double>(cells.at(i)).value_or(NAN);
    }
  }
  return rows;
}

Words everything_on() {
  return {"augmentation.mixup=0.8",
          "augmentation.cutmix=1",
          "augmentation.aa=rand-m9-mstd0.5-inc1",
          "augmentation.reprob=0.5",
          "augmentation.remode=pixel",
          "model.drop=0.2",
          "model.drop_path=0.2",
          "model.model_ema=true",
          "model.model_ema_decay=0.9",
          "solver.grad_accum_steps=2",
          "solver.opt=adamw",
          "solver.lr=0.003",
          "solver.sched=plateau",
          "solver.patience_epochs=0",
          "solver.decay_rate=0.9",
          "BN.dist_bn=reduce"};
}

testing::AssertionResult same_run(const TinyExperiment& a, const TinyExperiment& b) {
  for (const char* name : {"last", "model_best"}) {
    const Snapshot first = a.snapshot(name);
    const Snapshot second = b.snapshot(name);
    for (const auto part :
         {&Snapshot::weights, &Snapshot::ema, &Snapshot::optimizer, &Snapshot::scaler}) {
      if ((first.*part).empty() && (second.*part).empty()) continue;
      if (auto result = identical(first.*part, second.*part); !result)
        return result << " of " << name;
    }
  }
  // As text, in which a blank equals a blank.
  return testing::AssertionResult(Json(a.summary()).dump() == Json(b.summary()).dump())
         << read_text(a / "summary.csv") << read_text(b / "summary.csv");
}

}  // namespace trainer::test
