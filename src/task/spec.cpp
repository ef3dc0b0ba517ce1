#include "task/spec.h"

#include <algorithm>

#include "core/error.h"

namespace trainer {
namespace {

const char* thresholds_key(bool ema) { return ema ? "ema_thresholds" : "thresholds"; }

std::vector<double> numbers_under(const Json& stored, const char* key, size_t count) {
  if (!stored.contains(key)) return {};
  const Json& numbers = stored[key];
  if (!numbers.is_array() || numbers.size() != count ||
      !std::ranges::all_of(numbers, &Json::is_number))
    throw InputError("its task's '{}' is not a list of {} numbers, one for each label", key, count);
  return numbers;
}

}  // namespace

Json TaskSpec::stored() const {
  Json json{{"name", name}};
  if (!scale.mean.empty()) json.update({{"mean", scale.mean}, {"std", scale.deviation}});
  if (!titles.empty()) json["titles"] = titles;
  store_thresholds(json, thresholds, /*ema=*/false);
  return json;
}

TaskSpec TaskSpec::from(const Json& stored, std::vector<std::string> classes, bool ema) {
  if (!stored.contains("name") || !stored["name"].is_string())
    throw InputError("its task has no name");
  const size_t count = classes.size();
  TaskSpec spec{stored["name"],
                std::move(classes),
                {numbers_under(stored, "mean", count), numbers_under(stored, "std", count)},
                numbers_under(stored, thresholds_key(ema), count)};
  if (spec.scale.mean.size() != spec.scale.deviation.size() ||
      std::ranges::any_of(spec.scale.deviation, [](double value) { return !(value > 0); }))
    throw InputError("its task needs both 'mean' and a positive 'std', or neither");
  if (const Json titles = stored.value("titles", Json());
      titles.is_array() && std::ranges::all_of(titles, &Json::is_string))
    spec.titles = titles;
  return spec;
}

void TaskSpec::store_thresholds(Json& stored, const std::vector<double>& thresholds, bool ema) {
  if (!thresholds.empty()) stored[thresholds_key(ema)] = thresholds;
}

}  // namespace trainer
