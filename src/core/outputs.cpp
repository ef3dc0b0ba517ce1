#include "core/outputs.h"

#include <fnmatch.h>
#include <spdlog/spdlog.h>
#include <algorithm>
#include <mutex>
#include <set>

#include "core/error.h"
#include "core/folders.h"

namespace trainer {
namespace {

constexpr const char* kScoresBeginning = R"({*"loss": *"samples": *"unreadable": *)";
constexpr const char* kPageBeginning = "<!doctype html>*<title>trainer</title>*";

// Shell patterns for each kind's first bytes, in which ~ stands for 0 and for all beyond ASCII.
constexpr auto kBeginnings = std::to_array<std::pair<std::string_view, const char*>>({
    {"batch.jpg", "~~~~~?JFIF*"},

    {"check.csv", "finding,group,split,label,path,reason*"},
    {"check.html", kPageBeginning},
    {"config.resolved.yaml", "*logger_name:*"},
    {"distill.json", R"({*"teacher": {*"student": {*)"},
    {"embeddings.npy", "~NUMPY?~v~{'descr': '<f4', 'fortran_order': False, 'shape': (*[0-9])} *"},
    {"eval.json", kScoresBeginning},
    {"export.json", R"({*"format": "onnx",*"int8": *"bytes": *)"},

    {"log.txt", R"(2[0-9][0-9][0-9]-[01]?-[0-3]? ??:??:?? [A-Z] *)"},
    {"metrics.jsonl", R"({"epoch":*"data_wait_seconds":*)"},
    {"mistakes.json", R"({"epoch":*,"confusions":*)"},
    {"mistakes.json", R"({"epoch":*,"mistakes":*)"},
    {"model.onnx", "\b?\x12\atrainer*"},
    {"model.safetensors", "*"},  // the config.json beside it tells
    {"operating_point.json", R"({*"normal_class"*"promised"*)"},
    {"paths.csv", "path\n\"*"},
    {"predictions.csv", "path,label,prediction,probability,label_name,prediction_name\n*"},
    {"predictions.csv", "path,labels,predictions,\"prob_*"},
    {"predictions.csv", R"(path,"*","*_prediction"*)"},
    {"report.html", kPageBeginning},
    {"split.csv", "*path*split*group*checksum*made_by*"},  // a spreadsheet may have saved it
    {"steps.csv", "update,loss,grad_norm,lr\n*"},
    {"summary.csv", "epoch,train_loss,*,data_wait_seconds,*"},
    {"swa.json", kScoresBeginning},
    {"test.json", kScoresBeginning},
    {"views.csv", "path,label,segment,crop,logits\n*"},
});

bool is_among(const fs::path& file, std::span<const fs::path> inputs) {
  std::error_code absent;
  return std::ranges::any_of(
      inputs, [&](const fs::path& input) { return fs::equivalent(file, input, absent); });
}

}  // namespace

bool is_own_output(const fs::path& file, std::string_view kind) {
  constexpr int64_t kBytesRead = 4096;
  const int64_t size = size_of_file(file);
  if (size == 0) return true;
  std::string start = read_part(file, 0, std::min(size, kBytesRead));
  std::ranges::replace_if(start, [](char byte) { return static_cast<int8_t>(byte) <= 0; }, '~');
  return std::ranges::any_of(kBeginnings, [&](const auto& entry) {
    return entry.first == kind && fnmatch(entry.second, start.c_str(), 0) == 0;
  });
}

fs::path result_file(const fs::path& folder, const std::string& name,
                     std::span<const fs::path> inputs, std::string_view kind) {
  if (kind.empty()) kind = name;
  const auto is_free = [&](const fs::path& file) {
    return !is_among(file, inputs) && is_own_output(file, kind);
  };
  // Once the results have moved, they stay there.
  fs::path other = folder / ("trainer-" + name);
  if (is_file(other) && is_free(other)) return other;
  if (is_free(folder / name)) return folder / name;
  require_replaceable(other, kind, inputs);
  static std::mutex mutex;
  static std::set<fs::path> mentioned;
  if (const std::scoped_lock lock(mutex); mentioned.insert(other).second)
    spdlog::warn("{} is yours, so trainer uses the name {}", folder / name, other.filename());
  return other;
}

void require_replaceable(const fs::path& file, std::string_view kind,
                         std::span<const fs::path> inputs) {
  if (is_among(file, inputs))
    throw InputError("{} is an input, and is not replaced; write somewhere else", file);
  if (!is_own_output(file, kind))
    throw InputError(
        "trainer did not write {}, and does not replace it; move it, or write somewhere else",
        file);
}

}  // namespace trainer
