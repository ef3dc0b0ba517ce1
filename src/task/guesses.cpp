#include "task/guesses.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "core/table.h"
#include "task/reliability.h"
#include "task/statistics.h"

namespace trainer {

std::string class_name(std::span<const std::string> classes, int64_t index) {
  return index < std::ssize(classes) ? classes[index] : std::to_string(index);
}

std::string guess_cells(int64_t label, Guess guess, std::span<const std::string> classes) {
  const std::string name = csv_text(class_name(classes, label));
  if (guess.label < 0) return fmt::format("{},,,{},", label, name);
  return fmt::format("{},{},{:.6g},{},{}", label, guess.label, guess.probability, name,
                     csv_text(class_name(classes, guess.label)));
}

Json review_guesses(std::span<const Guess> guesses, const std::function<int64_t(int64_t)>& label,
                    size_t mistakes) {
  std::map<std::pair<int64_t, int64_t>, int64_t> counts;
  std::vector<Outcome> outcomes;
  std::vector<double> wrongly_sure(guesses.size(), NAN);
  for (int64_t i = 0; i < std::ssize(guesses); ++i) {
    if (guesses[i].label < 0 || std::isnan(guesses[i].probability)) continue;
    ++counts[{label(i), guesses[i].label}];
    outcomes.push_back({guesses[i].probability, guesses[i].label == label(i)});
    if (guesses[i].label != label(i)) wrongly_sure[i] = guesses[i].probability;
  }
  Json review{{"confusions", Json::array()}, {"mistakes", Json::array()}};
  review.update(review_confidence(std::move(outcomes)));
  for (const auto& [pair, count] : counts)
    review["confusions"].push_back({pair.first, pair.second, count});
  for (const size_t i : largest(wrongly_sure, mistakes)) {
    review["mistakes"].push_back({{"sample", i},
                                  {"label", label(static_cast<int64_t>(i))},
                                  {"prediction", guesses[i].label},
                                  {"probability", guesses[i].probability}});
  }
  return review;
}

Answer list_top_classes(std::span<const double> logits, std::span<const double> probabilities,
                        const TaskSpec& task, size_t top) {
  Answer answer;
  for (const size_t index : largest(logits, top)) {
    const std::string name = class_name(task.classes, static_cast<int64_t>(index));
    answer.fields["top"].push_back(
        {{"index", index}, {"label", name}, {"prob", probabilities[index]}});
    if (index < task.titles.size()) answer.fields["top"].back()["title"] = task.titles[index];
    answer.rows.push_back(fmt::format("{},{},{},{:.6g}", answer.rows.size() + 1, index,
                                      csv_text(name), probabilities[index]));
  }
  return answer;
}

std::string predicted_label(const Task& task, std::span<const double> outputs) {
  const LabelKind kind = find_task(task.spec().name).labels;
  if (kind == LabelKind::kNumbers) return fmt::format("{:.6g}", fmt::join(outputs, ", "));
  const Json fields = task.answer(outputs, 1).fields;
  if (kind == LabelKind::kClass) return fields["top"][0]["label"];
  return fmt::to_string(fmt::join(fields["labels"].get<std::vector<std::string>>(), ", "));
}

}  // namespace trainer
