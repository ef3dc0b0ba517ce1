#include "tools/understood.h"

#include <spdlog/spdlog.h>

#include "data/label_rows.h"
#include "setup/translate.h"
#include "trainer/core/text.h"

namespace trainer {

AllSplits show_what_is_understood(const Config& config) {
  constexpr size_t kClassesShown = 8;
  const DataSpec spec = data_spec(config);
  AllSplits all = index_all(spec, Sources(spec), /*accounts_for_files=*/true);
  const auto& [classes, train] = all.splits.train;
  const auto shown = std::span(classes).first(std::min(classes.size(), kClassesShown));
  spdlog::info("{}: {}{}", spec.table.kind == LabelKind::kNumbers ? "Targets" : "Classes",
               fmt::join(shown, ", "), shown.size() < classes.size() ? ", ..." : "");
  spdlog::info("Example: {} is labelled '{}'", to_valid_utf8(train.name(0)),
               label_text(train, classes, 0));
  return all;
}

}  // namespace trainer
