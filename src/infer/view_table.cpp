#include "infer/view_table.h"

#include <fmt/ranges.h>

#include "core/table.h"
#include "loader/collate.h"
#include "pretrained/weights.h"
#include "task/task.h"

namespace trainer {

ViewTable::ViewTable(const fs::path& file, const Dataset& videos, int crops, const TaskSpec& task,
                     Group group)
    : videos_(videos), crops_(crops), scale_(task.scale), group_(std::move(group)) {
  if (!group_.is_main()) return;
  file_.emplace(file).write("path,label,segment,crop,logits\n");
}

void ViewTable::add(std::span<const int64_t> samples, const at::Tensor& outputs) {
  const at::Tensor on_host = samples.empty() ? outputs : outputs.cpu();
  std::string rows;
  for (int64_t i = 0; i < std::ssize(samples); ++i) {
    const at::Tensor label = targets_of(videos_, std::array{videos_.label(samples[i])}, at::kCPU)
                                 .to(at::kDouble)
                                 .view({1, -1});
    const std::string start = fmt::format("{},{}", csv_text(videos_.list()->paths[samples[i]]),
                                          fmt::join(Scored::row<double>(label, 0), " "));
    const at::Tensor logits = on_host.select(1, i).contiguous();
    // Numbers in the user's units may need more digits than float32 has.
    const at::Tensor numbers = unscale(logits, scale_);
    for (int64_t view = 0; view < logits.size(0); ++view) {
      rows += fmt::format("{},{},{},{}\n", start, view / crops_, view % crops_,
                          scale_.mean.empty()
                              ? fmt::to_string(fmt::join(Scored::row<float>(logits, view), " "))
                              : fmt::to_string(fmt::join(Scored::row<double>(numbers, view), " ")));
    }
  }
  for (const std::string& part : group_.gather_texts(rows)) {
    if (file_) file_->write(part);
  }
}

void ViewTable::commit() {
  if (file_) file_->commit();
}

}  // namespace trainer
