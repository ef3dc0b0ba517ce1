#include "checkpoint/snapshot_store.h"

#include <spdlog/spdlog.h>

#include <algorithm>

#include "core/faults.h"
#include "core/text.h"

namespace trainer {
namespace {

constexpr std::string_view kSuffix = ".pth.tar";
constexpr size_t kRecoveriesKept = 2;

// Whether the store wrote this file. The user's copies, such as checkpoint-good.pth.tar, stay.
bool is_ours(std::string_view name) {
  if (!name.ends_with(kSuffix)) return false;
  name.remove_suffix(kSuffix.size());
  const std::vector<std::string_view> parts = split(name, '-');
  const auto numbered = [&](std::string_view kind, size_t numbers) {
    return parts[0] == kind && parts.size() == numbers + 1 &&
           std::all_of(parts.begin() + 1, parts.end(),
                       [](auto part) { return parse_number<int64_t>(part).has_value(); });
  };
  return name == "last" || name == "previous" || name == "model_best" ||
         numbered("checkpoint", 1) || numbered("epoch", 1) || numbered("recovery", 2);
}

// Returns the first of `name`, `name`-2 and so on that does not exist.
fs::path unused_path(const fs::path& name) {
  fs::path path = name;
  for (int number = 2; fs::exists(path); ++number)
    path = fmt::format("{}-{}", name.string(), number);
  return path;
}

// Nothing if the file is damaged. A file that cannot be opened or read, or that needs more memory
// than there is, is not damaged, and the error is thrown.
std::optional<Snapshot> load_or_quarantine(const fs::path& file, Tensors tensors) {
  std::optional<Snapshot> snapshot;
  std::string damage;
  // Damage is believed only if it shows twice.
  for (int look = 0; look < 2 && !snapshot; ++look) {
    read_mapped(file, [&](std::string_view bytes) {
      try {
        snapshot = parse_snapshot(bytes, file, tensors);
      } catch (const NewerFormatError&) {
        throw;
      } catch (const InputError& error) {
        snapshot.reset();
        damage = error.what();
      }
    });
  }
  if (snapshot) return snapshot;
  const fs::path target = unused_path(file.string() + ".damaged");
  fs::rename(file, target);
  spdlog::warn("{}. Renamed the damaged snapshot to {}; falling back to the others", damage,
               target.filename());
  return std::nullopt;
}

bool holds(const fs::path& file, Position position) {
  if (!fs::exists(file)) return false;
  const std::optional<Snapshot> header = load_or_quarantine(file, Tensors::kSkip);
  return header && header->state.position == position;
}

}  // namespace

std::optional<std::pair<Snapshot, fs::path>> SnapshotStore::load_newest() {
  for (const Entry& entry : survey("")) {
    if (auto snapshot = load_or_quarantine(entry.file, Tensors::kLoad))
      return std::pair{std::move(*snapshot), entry.file};
  }
  if (!fs::exists(folder_)) return std::nullopt;
  for (const fs::path& file : fs::directory_iterator(folder_)) {
    if (!file.extension().string().starts_with(".damaged")) continue;
    throw InputError(
        "every snapshot in {} is damaged; restore one from a backup, or move that "
        "folder away to start again",
        folder_);
  }
  return std::nullopt;
}

void SnapshotStore::set_aside_for(const fs::path& source, Position position) {
  std::error_code absent;
  const bool same_run = fs::equivalent(source.parent_path(), folder_, absent);
  const fs::path aside = unused_path(folder_ / "superseded");
  for (const Entry& entry : survey("")) {
    if (same_run && entry.position <= position) break;
    if (fs::create_directory(aside))
      spdlog::warn("moving the snapshots that this would replace to {}", aside);
    fs::rename(entry.file, aside / entry.file.filename());
  }
}

void SnapshotStore::reconcile(RunState& state, const fs::path& loaded_from) {
  // After solver.start_epoch, the file is of another epoch than the run is at.
  if (state.just_finished() != nullptr && holds(loaded_from, state.position)) {
    fs::create_directories(folder_);
    publish(state, loaded_from);
  }
  std::erase_if(state.kept_epochs, [&](int epoch) { return !fs::exists(checkpoint_file(epoch)); });
  if (state.best.epoch < 0 || holds(best_file(), {state.best.epoch + 1, 0})) return;
  if (fs::exists(checkpoint_file(state.best.epoch))) {
    link_or_copy(checkpoint_file(state.best.epoch), best_file());
  } else {
    spdlog::warn(
        "the snapshot of epoch {}, the best so far, is not in {}; the best will be chosen "
        "from the epochs to come",
        state.best.epoch + 1, folder_);
    state.best = {};
  }
}

std::optional<fs::path> SnapshotStore::keep_best(int epoch) {
  wait();
  if (!fs::exists(best_file())) return std::nullopt;
  fs::path file = folder_ / fmt::format("best-until-{}{}", epoch, kSuffix);
  if (!fs::exists(file)) link_or_copy(best_file(), file);
  return file;
}

void SnapshotStore::replace_epoch(const Snapshot& snapshot) {
  wait();
  // `last` comes first, as it is what reconcile() gives the other names to after a kill.
  fs::path written;
  for (const auto& [position, file] : survey("")) {
    if (position != snapshot.state.position || file.filename().string().starts_with("recovery"))
      continue;
    if (written.empty()) {
      write(snapshot, written = file);
    } else {
      link_or_copy(written, file);
    }
  }
}

void SnapshotStore::save_epoch(Snapshot snapshot, bool also_as_recovery) {
  wait();
  pending_ = std::async(std::launch::async, [this, also_as_recovery, saved = std::move(snapshot)] {
    // Something to fall back to: the other files of an epoch are links to one copy.
    if (fs::exists(last_file())) link_or_copy(last_file(), folder_ / "previous.pth.tar");
    write(saved, last_file());
    publish(saved.state, last_file());
    if (also_as_recovery) link_or_copy(last_file(), recovery_file(saved.state));
    prune_recoveries();
  });
}

void SnapshotStore::save_recovery(Snapshot snapshot) {
  wait();
  pending_ = std::async(std::launch::async, [this, saved = std::move(snapshot)] {
    write(saved, recovery_file(saved.state));
    prune_recoveries();
  });
}

void SnapshotStore::wait() {
  if (pending_.valid()) pending_.get();
}

void SnapshotStore::poll() {
  if (pending_.valid() && pending_.wait_for(std::chrono::seconds(0)) == std::future_status::ready)
    wait();
}

fs::path SnapshotStore::checkpoint_file(int epoch) const {
  return folder_ / fmt::format("checkpoint-{}{}", epoch + 1, kSuffix);
}

fs::path SnapshotStore::recovery_file(const RunState& state) const {
  return folder_ /
         fmt::format("recovery-{}-{}{}", state.position.epoch, state.meters.updates, kSuffix);
}

std::vector<fs::path> SnapshotStore::files_starting(std::string_view prefix) const {
  std::vector<fs::path> files;
  if (!fs::exists(folder_)) return files;
  for (const fs::path& file : fs::directory_iterator(folder_)) {
    const std::string name = file.filename();
    // In a run that keeps none, a file named epoch-N is the user's.
    if (kept_interval_ == 0 && name.starts_with("epoch-")) continue;
    if (name.starts_with(prefix) && is_ours(name)) files.push_back(file);
  }
  return files;
}

std::vector<SnapshotStore::Entry> SnapshotStore::survey(std::string_view prefix) const {
  std::vector<Entry> entries;
  for (const fs::path& file : files_starting(prefix)) {
    const std::optional<Snapshot> header = load_or_quarantine(file, Tensors::kSkip);
    if (header && !header->from_trainer) {
      throw InputError(
          "another program wrote {}, and training here would replace it. Move it out "
          "of {}; model.initial_checkpoint or model.resume can then name it",
          file, folder_);
    }
    if (header) entries.push_back({header->state.position, file});
  }
  // At one position a recovery snapshot is the latest word, and `last` the most familiar name.
  std::ranges::sort(entries, std::greater{}, [](const Entry& entry) {
    const std::string name = entry.file.filename();
    return std::tuple{entry.position, name.starts_with("recovery"), name.starts_with("last")};
  });
  return entries;
}

void SnapshotStore::write(const Snapshot& snapshot, const fs::path& file) const {
  fs::create_directories(folder_);
  // A kill during an earlier save leaves its temporary file behind.
  for (const fs::path& other : fs::directory_iterator(folder_)) {
    if (other.filename().string().starts_with('.') && other.string().ends_with(".pth.tar.tmp"))
      fs::remove(other);
  }
  AtomicFile output(file);
  write_snapshot(snapshot, [&](std::string_view bytes) { output.write(bytes); });
  output.commit();
}

// Gives the snapshot of an epoch's end its other names. Safe to repeat.
void SnapshotStore::publish(const RunState& state, const fs::path& source) const {
  const auto name_it = [&](const fs::path& file) {
    if (file != source && (source == last_file() || !holds(file, state.position)))
      link_or_copy(source, file);
  };
  const int epoch = state.position.epoch - 1;
  name_it(last_file());
  if (std::ranges::count(state.kept_epochs, epoch) > 0) name_it(checkpoint_file(epoch));
  if (state.best.epoch == epoch) name_it(best_file());
  if (kept_interval_ > 0 && (epoch + 1) % kept_interval_ == 0)
    name_it(folder_ / fmt::format("epoch-{}{}", epoch + 1, kSuffix));
  for (const fs::path& file : files_starting("checkpoint-")) {
    const auto is_it = [&](int kept) { return checkpoint_file(kept) == file; };
    if (std::ranges::none_of(state.kept_epochs, is_it)) fs::remove(file);
  }
}

void SnapshotStore::prune_recoveries() const {
  const std::vector<Entry> recoveries = survey("recovery-");
  for (size_t i = kRecoveriesKept; i < recoveries.size(); ++i) fs::remove(recoveries[i].file);
}

}  // namespace trainer
