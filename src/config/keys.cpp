#include "config/keys.h"

#include <algorithm>

#include "config/values.h"
#include "core/text.h"

namespace trainer {
namespace {

// `member` maps a Config to the key's field. A pointer, so that keys of one type share their code.
template <class T>
Key make_key(std::string_view name, const Rule& rule, std::string_view help,
             T& (*member)(Config&)) {
  const std::string accepts = values::describe(T{}, rule);
  return {
      .name = std::string(name),
      .accepts = accepts,
      .help = help,
      .rule = rule,
      .schema = values::schema<T>(rule),
      .get =
          [member](const Config& config) {
            return values::to_json(member(const_cast<Config&>(config)));
          },
      .set =
          [=](Config& config, const Json& written, const fs::path& base) {
            T value{};
            if (!values::parse(written, rule, value)) {
              throw InputError("found {}, expected {}{}", values::quote(written), accepts,
                               values::hint(written, value));
            }
            if constexpr (std::is_same_v<T, fs::path>) value = values::resolve(value, base);
            member(config) = std::move(value);
          },
  };
}

std::vector<Key> declare_keys() {
  using namespace rules;
  using Text = Config::Text;
  using Texts = Config::Texts;
  using Path = Config::Path;
  using Numbers = Config::Numbers;
  std::vector<Key> keys;
#define TRAINER_KEY(type, name, fallback, rule, help)                     \
  keys.push_back(make_key<type>(std::string(kPrefix) + #name, rule, help, \
                                [](Config& config) -> auto& { return Section{}(config).name; }));
#define TRAINER_SECTION(prefix, member, KEYS)                               \
  {                                                                         \
    constexpr const char* kPrefix = prefix;                                 \
    using Section = decltype([](auto& config) -> auto& { return member; }); \
    KEYS(TRAINER_KEY)                                                       \
  }
  TRAINER_SECTION("", config, TRAINER_TOP_KEYS)
  TRAINER_SECTION("data_loader.", config.data_loader, TRAINER_DATA_LOADER_KEYS)
  TRAINER_SECTION("model.", config.model, TRAINER_MODEL_KEYS)
  TRAINER_SECTION("BN.", config.bn, TRAINER_BN_KEYS)
  TRAINER_SECTION("augmentation.", config.augmentation, TRAINER_AUGMENTATION_KEYS)
  TRAINER_SECTION("loss.", config.loss, TRAINER_LOSS_KEYS)
  TRAINER_SECTION("solver.", config.solver, TRAINER_SOLVER_KEYS)
  TRAINER_SECTION("eval.", config.eval, TRAINER_EVAL_KEYS)
  TRAINER_SECTION("finetune.", config.finetune, TRAINER_FINETUNE_KEYS)
  TRAINER_SECTION("distill.", config.distill, TRAINER_DISTILL_KEYS)
  TRAINER_SECTION("video.", config.video, TRAINER_VIDEO_KEYS)
#undef TRAINER_SECTION
#undef TRAINER_KEY
  return keys;
}

}  // namespace

std::string_view Key::section() const {
  const size_t dot = name.find('.');
  return std::string_view(name).substr(0, dot == std::string::npos ? 0 : dot);
}

std::string_view Key::leaf() const { return std::string_view(name).substr(name.find('.') + 1); }

std::span<const Key> all_keys() {
  static const std::vector<Key> keys = declare_keys();
  return keys;
}

const Key* find_key(std::string_view name) {
  const auto keys = all_keys();
  const auto found = std::ranges::find(keys, name, &Key::name);
  return found == keys.end() ? nullptr : &*found;
}

std::string as_override(const std::string& key, const Json& value) {
  const bool is_plain =
      value.is_string() && value != "null" && value.get<std::string>().find_first_of("['\"") != 0;
  return key + '=' + shell_word(is_plain ? value.get<std::string>() : value.dump());
}

}  // namespace trainer
