#include "config/unused_keys.h"
#include "core/text.h"
#include "support/experiment.h"

namespace trainer::test {
namespace {

TEST(Traits, EveryConditionNamesKeysThatExist) {
  for (const Key& key : all_keys()) {
    for (const When condition : key.rule.conditions) {
      for (std::string_view term : split(condition.terms, ' ')) {
        term = term.substr(0, term.find('=')).substr(term.starts_with('!') ? 1 : 0);
        EXPECT_TRUE(term.empty() || term == "or" || find_key(term) != nullptr) << key.name;
      }
    }
  }
}

TEST(Traits, SayWhyAKeyHasNoEffect) {
  const auto reason = [](const char* key, const Words& overrides) {
    return why_unused(parse_config("", "/exp", overrides), *find_key(key)).value_or("");
  };
  EXPECT_EQ(reason("model.model_ema_decay", {}), "without model.model_ema");
  EXPECT_EQ(reason("model.model_ema_decay", {"model.model_ema=true"}), "");
  EXPECT_EQ(reason("solver.momentum", {"solver.opt=AdamW"}), "with solver.opt 'adamw'");
  EXPECT_EQ(reason("solver.momentum", {"solver.opt=lookahead_sgd"}), "");
  EXPECT_EQ(reason("solver.lr", {"solver.lr_base=0.1"}), "with solver.lr_base");
  EXPECT_EQ(reason("loss.asymmetric", {}), "with task 'classification'");
}

TEST(Traits, AKeyThatWasGivenInVainIsNamedEvenWithItsDefault) {
  const TinyExperiment experiment;
  const Outcome outcome =
      experiment.train({"solver.epochs=1", "solver.swa_freq=1", "loss.gamma_neg=2"});
  EXPECT_TRUE(ended(outcome, 0,
                    {"solver.swa_freq has no effect without solver.use_swa",
                     "loss.gamma_neg has no effect without loss.asymmetric"}));
  EXPECT_THAT(outcome.err, Not(HasSubstr("swa_start")));
}

}  // namespace
}  // namespace trainer::test
