#include "optim/schedule.h"

#include "support/support.h"

namespace trainer::test {
namespace {

Json timm_arguments(const Schedule& s) {
  // timm spells linear as poly with a power of 1.
  const bool linear = s.kind == ScheduleKind::kLinear;
  return {
      {"sched", linear ? "poly" : name_of(s.kind)},
      {"step_on_epochs", !s.by_update},
      {"updates_per_epoch", s.updates_per_epoch},
      {"warmup_prefix", s.warmup_prefix},
      {"decay_milestones", s.milestones},
      {"lr", s.lr},
      {"num_epochs", s.epochs},
      {"min_lr", s.min_lr},
      {"warmup_lr", s.warmup_lr},
      {"warmup_epochs", s.warmup_epochs},
      {"cooldown_epochs", s.cooldown_epochs},
      {"decay_epochs", s.decay_epochs},
      {"decay_rate", linear ? 1 : s.decay_rate},
      {"cycle_decay", s.cycle_decay.value_or(s.kind == ScheduleKind::kCosine ? s.decay_rate : 1)},
      {"cycle_mul", s.cycle_mul},
      {"cycle_limit", s.cycle_limit},
      {"patience_epochs", s.patience_epochs},
      {"plateau_mode", s.lower_is_better ? "min" : "max"},
      {"noise", s.noise_range.empty() ? Json() : Json(s.noise_range)},
      {"noise_pct", s.noise_limit},
      {"noise_seed", s.seed}};
}

std::vector<Schedule> random_schedules() {
  Rng rng = test_rng(0);
  std::vector<Schedule> schedules;
  for (int i = 0; i < 280; ++i) {
    Schedule s{.kind = static_cast<ScheduleKind>(i % 7),
               .epochs = rng.between(8, 40),
               .lr = rng.uniform(0.1, 1),
               .min_lr = 0.01,
               .warmup_lr = 1e-4,
               .warmup_epochs = rng.between(0, 3),
               .cooldown_epochs = rng.between(0, 3),
               .decay_epochs = rng.uniform(2, 9),
               .decay_rate = rng.uniform(0.1, 0.9),
               .cycle_mul = 0.5 * rng.between(1, 4),
               .cycle_limit = rng.between(1, 3),
               .patience_epochs = rng.between(0, 2),
               .lower_is_better = rng.chance(0.5),
               .noise_limit = 0.67,
               .seed = rng.between(-1, 50)};
    s.updates_per_epoch = 3;
    s.milestones = {4, 7};
    if (s.kind != ScheduleKind::kPlateau) s.warmup_prefix = rng.chance(0.3);
    if (s.kind != ScheduleKind::kPlateau && s.kind != ScheduleKind::kTanh) {
      s.by_update = rng.chance(0.5);
      if (rng.chance(0.5)) s.cycle_decay = 0.6;
    }
    if (s.cycle_mul < 1) s.cooldown_epochs = 0;  // timm takes the logarithm of a negative number
    if (s.kind == ScheduleKind::kCosine && s.cycle_limit > 1 && !s.cycle_decay)
      s.min_lr = 0;  // see the next test
    if (s.kind != ScheduleKind::kTanh && rng.chance(0.5))
      s.noise_range = rng.chance(0.5) ? std::vector{0.1} : std::vector{0.3, 0.8};
    schedules.push_back(s);
  }
  return schedules;
}

TEST(Schedule, WsdIsTransformers) {
  for (const DecayShape shape :
       {DecayShape::kLinear, DecayShape::kOneMinusRoot, DecayShape::kCosine}) {
    const Schedule schedule{.kind = ScheduleKind::kWsd,
                            .epochs = 5,
                            .updates_per_epoch = 8,
                            .by_update = true,
                            .lr = 0.5,
                            .min_lr = 0.05,
                            .warmup_lr = 0.05,
                            .warmup_epochs = 1,
                            .decay_share = 0.25,
                            .decay_shape = shape};
    std::vector<double> rates(40);
    for (int update = 0; update < 40; ++update)
      rates[update] = schedule.lr_at(update / 8, update % 8);
    const Answer theirs = ask_oracle("hugging_face.wsd", {{"lr", 0.5},
                                                          {"floor", 0.1},
                                                          {"warmup", 8},
                                                          {"decay", 10},
                                                          {"updates", 40},
                                                          {"shape", name_of(shape)}});
    EXPECT_TRUE(close(at::tensor(rates), theirs.tensor(), 1e-12)) << name_of(shape);
  }
}

TEST(Schedule, EveryKindMatchesTimm) {
  const std::vector<double> pattern{5, 4, 6, 6.0001, 3, 7, 7, 2, 2, 8, 1};
  std::vector<std::optional<double>> scores(400);
  for (size_t i = 0; i < scores.size(); ++i) scores[i] = pattern[i % pattern.size()];
  const std::vector<Schedule> schedules = random_schedules();
  Json cases;
  for (const Schedule& schedule : schedules) cases.push_back(timm_arguments(schedule));
  const std::vector<Answer> answers =
      ask_oracle("solvers.schedules", {{"cases", cases}, {"scores", pattern}}).items();
  for (size_t i = 0; i < schedules.size(); ++i) {
    std::vector<double> rates(static_cast<size_t>(schedules[i].total_epochs()) * 3);
    for (int update = 0; update < std::ssize(rates); ++update)
      rates[update] = schedules[i].lr_at(update / 3, update % 3, scores);
    EXPECT_TRUE(close(at::tensor(rates), answers[i].tensor(), 1e-12)) << cases[i];
  }
}

TEST(Schedule, WarmsUpByUpdatesAndDecaysWeightDecayAlongACosine) {
  const Schedule schedule{.epochs = 2,
                          .updates_per_epoch = 4,
                          .by_update = true,
                          .lr = 1,
                          .warmup_epochs = 1,
                          .warmup_updates = 5,
                          .weight_decay = 0.1,
                          .final_weight_decay = 0.3};
  EXPECT_DOUBLE_EQ(schedule.lr_at(1, 0), 0.8);
  EXPECT_DOUBLE_EQ(schedule.lr_at(1, 1), 1);
  EXPECT_DOUBLE_EQ(schedule.weight_decay_at(0, 0), 0.1);
  EXPECT_DOUBLE_EQ(schedule.weight_decay_at(0, 2), 0.2 - 0.1 * std::sqrt(0.5));
}

// Here CoTNet, whose config this is, differs from today's timm.
TEST(Schedule, CosineCyclesDecayTheFloorAndLimitZeroNeverEnds) {
  const Schedule schedule{.kind = ScheduleKind::kCosine,
                          .epochs = 4,
                          .lr = 1,
                          .min_lr = 0.2,
                          .cooldown_epochs = 8,
                          .decay_rate = 0.5,
                          .cycle_limit = 0};
  EXPECT_EQ(schedule.total_epochs(), 12);
  EXPECT_DOUBLE_EQ(schedule.lr_at(6), 0.5 * 0.6);
  EXPECT_DOUBLE_EQ(schedule.lr_at(8), 0.25);
}

}  // namespace
}  // namespace trainer::test
