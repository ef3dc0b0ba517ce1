#include "report/step_history.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <span>

#include "core/faults.h"
#include "core/folders.h"
#include "core/outputs.h"
#include "core/table.h"
#include "core/text.h"

namespace trainer {
namespace {

using StepRow = std::array<double, 4>;

// Reads the rows of steps.csv, skipping the heading and any line that a kill has cut short.
std::vector<StepRow> read_steps(const fs::path& folder, int64_t last_update) {
  std::vector<StepRow> rows;
  const fs::path file = result_file(folder, "steps.csv");
  std::string text = is_file(file) ? read_file(file, SIZE_MAX) : "";
  text.resize(text.rfind('\n') + 1);
  for (TableReader reader(text); const std::optional<TableRow> line = reader.next();) {
    const std::vector<std::string>& cells = line->cells;
    StepRow row{};
    if (cells.size() != row.size()) continue;
    std::ranges::transform(cells, row.begin(), [](const auto& cell) {
      return parse_number<double>(cell).value_or(NAN);
    });
    if (row[0] <= static_cast<double>(last_update)) rows.push_back(row);
  }
  return rows;
}

std::string step_line(const StepRow& row) {
  return fmt::format("{:.0f},{:.7g},{:.7g},{:.7g}\n", row[0], row[1], row[2], row[3]);
}

}  // namespace

void StepHistory::add(int64_t update, const Json& scalars) {
  if (!file_.is_open()) {
    std::string kept = "update,loss,grad_norm,lr\n";
    for (const StepRow& row : read_steps(folder_, first_update_ - 1)) kept += step_line(row);
    write_if_possible("steps.csv",
                      [&] { write_atomically(result_file(folder_, "steps.csv"), kept); });
    file_.open(result_file(folder_, "steps.csv"), std::ios::app);
  }
  file_ << step_line({static_cast<double>(update), scalars["step_loss"], scalars["step_grad_norm"],
                      scalars["step_lr"]})
        << std::flush;
}

Json step_curves(const fs::path& folder, int64_t last_update) {
  constexpr size_t kMaxPoints = 400;
  const std::vector<StepRow> rows = read_steps(folder, last_update);
  const size_t each = (rows.size() + kMaxPoints - 1) / kMaxPoints;
  Json points = Json::array();
  for (size_t first = 0; first < rows.size(); first += each) {
    const auto neighbours = std::span(rows).subspan(first, std::min(each, rows.size() - first));
    StepRow mean{};
    for (const StepRow& row : neighbours) {
      for (size_t i = 0; i < row.size(); ++i)
        mean[i] += row[i] / static_cast<double>(neighbours.size());
    }
    points.push_back(mean);
  }
  return points;
}

}  // namespace trainer
