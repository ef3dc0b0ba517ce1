#include "checkpoint/snapshot.h"

#include "checkpoint/formats.h"
#include "checkpoint/safetensors.h"
#include "checkpoint/shard_index.h"
#include "config/keys.h"
#include "config/model_keys.h"
#include "core/faults.h"
#include "core/placeholders.h"
#include "core/text.h"

#include <algorithm>

namespace trainer {
namespace {

using c10::IValue;
using c10::impl::GenericDict;

GenericDict new_dict() { return GenericDict(c10::AnyType::get(), c10::AnyType::get()); }

IValue to_ivalue(const Json& json) {
  if (json.is_object()) {
    const GenericDict dict = new_dict();
    for (const auto& [key, value] : json.items()) dict.insert(key, to_ivalue(value));
    return dict;
  }
  if (json.is_array()) {
    const c10::impl::GenericList list(c10::AnyType::get());
    for (const Json& value : json) list.push_back(to_ivalue(value));
    return list;
  }
  if (json.is_boolean()) return json.get<bool>();
  if (json.is_number_integer()) return json.get<int64_t>();
  if (json.is_number()) return json.get<double>();
  return json.is_string() ? IValue(json.get<std::string>()) : IValue();
}

IValue to_ivalue(const StateDict& state) {
  const GenericDict dict = new_dict();
  for (const auto& [name, tensor] : state) dict.insert(name, tensor);
  return dict;
}

Json json_of(const IValue& value) {
  if (value.isGenericDict()) {
    Json::object_t object;  // appended to, since its lookups take linear time
    for (const auto& entry : value.toGenericDict())
      object.emplace_back(entry.key().toStringRef(), json_of(entry.value()));
    return object;
  }
  if (value.isList()) {
    Json array = Json::array();
    for (const IValue& item : value.toListRef()) array.push_back(json_of(item));
    return array;
  }
  if (value.isBool()) return value.toBool();
  if (value.isInt()) return value.toInt();
  if (value.isDouble()) return value.toDouble();
  return value.isString() ? Json(value.toStringRef()) : Json();
}

// None if `dict` is no dict or has no such key.
IValue field(const IValue& dict, const char* key) {
  return dict.isGenericDict() && dict.toGenericDict().contains(key) ? dict.toGenericDict().at(key)
                                                                    : IValue();
}

StateDict tensors_of(const IValue& dict) {
  StateDict state;
  if (!dict.isGenericDict()) return state;
  for (const auto& entry : dict.toGenericDict()) {
    if (entry.value().isTensor())
      state.emplace_back(entry.key().toStringRef(), entry.value().toTensor());
  }
  return state;
}

// Strips the prefixes that DDP and torch.compile add to the names.
StateDict without_wrapper_prefixes(StateDict state) {
  for (const std::string_view prefix : {"_orig_mod.", "module.", "_orig_mod."}) {
    if (std::ranges::all_of(state,
                            [&](const auto& entry) { return entry.first.starts_with(prefix); })) {
      for (auto& entry : state) entry.first.erase(0, prefix.size());
    }
  }
  return state;
}

// Takes the weights under the first of `keys` that holds tensors; an empty key means the root.
StateDict foreign_weights(const IValue& root, std::string_view keys) {
  for (const std::string_view key : split(keys, '|')) {
    StateDict state = tensors_of(key.empty() ? root : field(root, std::string(key).c_str()));
    if (!state.empty()) return without_wrapper_prefixes(std::move(state));
  }
  return {};
}

Snapshot only_weights(StateDict weights) {
  Snapshot snapshot;
  snapshot.from_trainer = false;
  snapshot.weights = std::move(weights);
  return snapshot;
}

Snapshot read_entry(const IValue& root, const std::string& model_key) {
  StateDict weights = foreign_weights(root, model_key);
  if (!weights.empty() || !root.isGenericDict()) return only_weights(std::move(weights));
  std::string keys;
  for (const auto& entry : root.toGenericDict()) {
    if (keys.size() < 200) keys += ' ' + entry.key().toStringRef();
  }
  throw InputError("it has no tensors under finetune.model_key '{}'; its entries start with{}",
                   model_key, keys);
}

// Finds the weights under a usual name, else in the entry with far more tensors than any other.
StateDict find_state_dict(const IValue& root) {
  StateDict best = foreign_weights(root, "state_dict|model|model_state_dict|module");
  if (!best.empty() || !root.isGenericDict()) return best;
  best = tensors_of(root);
  size_t runner_up = 0;
  for (const auto& entry : root.toGenericDict()) {
    StateDict state = tensors_of(entry.value());
    if (state.size() > best.size()) std::swap(state, best);
    runner_up = std::max(runner_up, state.size());
  }
  return best.size() > 2 * runner_up ? without_wrapper_prefixes(std::move(best)) : StateDict{};
}

Snapshot read_foreign(const IValue& root) {
  Snapshot snapshot = only_weights(find_state_dict(root));
  if (const IValue arch = field(root, "arch"); arch.isString())
    snapshot.state.config["model.name"] = arch.toStringRef();
  snapshot.ema = foreign_weights(root, "state_dict_ema|model_ema");
  if (const IValue epoch = field(root, "epoch"); epoch.isInt()) {
    // CoTNet, whose `arch` is a config section, counts finished epochs; others name the last one.
    const bool counts = !field(root, "version").isNone() && !field(root, "arch").isString();
    snapshot.state.position.epoch =
        static_cast<int>(std::clamp<int64_t>(epoch.toInt(), 0, 1'000'000)) + (counts ? 0 : 1);
  }
  return snapshot;
}

// Format 1 knew one task and no folds, counted no faults, and had the model's spec only within its
// config. Format 2 did not say which keys were overrides. Format 3 had no estimate, knew its files
// only by their names, and kept the secrets of URLs.
Json migrated(Json state) {
  for (const char* name : {"validation_content", "listed_fingerprint", "probe_inputs"})
    state.emplace(name, "");
  state.emplace("fold_choices", Json::array());
  for (Json& value : state.at("config")) {
    if (value.is_string()) value = without_secrets(value.get<std::string>());
  }
  state.emplace("overridden", Json::array());
  state.emplace("validation_fingerprint", "");
  state.emplace("first_ranked_epoch", 0);
  state.emplace("unreadable", Json::array());
  if (!state.value("model", Json()).is_null()) return state;
  Json& config = state.at("config");
  for (const Key& key : all_keys()) {
    if (key.rule.has(Trait::kFixed) && !config.contains(key.name))
      config[key.name] = key.get(Config{});
  }
  const Json model = model_keys(config);
  state.update({{"model", model}, {"task", {{"name", model.at("task")}}}});
  return state;
}

Snapshot read_own(const IValue& root, const IValue& own) {
  return {.state = migrated(json_of(own)).get<RunState>(),
          .weights = tensors_of(field(root, "state_dict")),
          .ema = tensors_of(field(root, "state_dict_ema")),
          .optimizer = tensors_of(field(root, "optimizer")),
          .scaler = tensors_of(field(own, "scaler")),
          .rank_statistics = tensors_of(field(own, "rank_statistics")),
          .swa = tensors_of(field(own, "swa")),
          .calibration = tensors_of(field(own, "calibration"))};
}

}  // namespace

bool Snapshot::prefers_ema() const {
  if (!from_trainer) return !ema.empty();  // as in timm
  return !ema.empty() && !state.history.empty() && state.history.back().ema_is_better;
}

void write_snapshot(const Snapshot& snapshot, const ByteSink& sink) {
  const RunState& state = snapshot.state;
  const GenericDict own = to_ivalue(migrated(state)).toGenericDict();
  own.insert("format", kSnapshotFormat);
  own.insert("scaler", to_ivalue(snapshot.scaler));
  own.insert("rank_statistics", to_ivalue(snapshot.rank_statistics));
  own.insert("swa", to_ivalue(snapshot.swa));
  own.insert("calibration", to_ivalue(snapshot.calibration));

  const GenericDict root = new_dict();
  root.insert("epoch", state.position.epoch);
  root.insert("arch", to_ivalue(state.config.at("model.name")));
  root.insert("metric", state.history.empty() ? IValue() : IValue(state.history.back().metric));
  root.insert("state_dict", to_ivalue(snapshot.weights));
  // None rather than empty: timm's load_checkpoint takes whatever else it finds here.
  root.insert("state_dict_ema", snapshot.ema.empty() ? IValue() : to_ivalue(snapshot.ema));
  root.insert("optimizer", to_ivalue(snapshot.optimizer));
  root.insert("trainer", own);
  write_pth(root, sink);
}

Snapshot parse_snapshot(std::string_view bytes, const fs::path& origin, Tensors tensors,
                        const std::string& model_key) {
  IValue format;
  try {
    if (const auto stand_in = describe_placeholder(bytes)) throw InputError("{}", *stand_in);
    if (looks_like_safetensors(bytes)) {
      if (tensors == Tensors::kSkip) return only_weights({});
      return only_weights(
          without_wrapper_prefixes(rethrowing_bad_alloc([&] { return read_safetensors(bytes); })));
    }
    const IValue root = rethrowing_bad_alloc([&] { return read_pth(bytes, tensors); });
    if (!model_key.empty()) return read_entry(root, model_key);
    const IValue own = field(root, "trainer");
    format = field(own, "format");
    if (!format.isInt()) return read_foreign(root);
    if (format.toInt() <= kSnapshotFormat) return read_own(root, own);
  } catch (const InputError& error) {
    throw InputError("cannot load {}: {}", origin, error.what());
  } catch (const Json::exception& error) {
    throw InputError("cannot load {}: its 'trainer' entry is incomplete ({})", origin,
                     error.what());
  }
  throw NewerFormatError(
      "{} has snapshot format {}, and this release reads up to {}; upgrade trainer", origin,
      format.toInt(), kSnapshotFormat);
}

Snapshot load_snapshot(const fs::path& file, const std::string& model_key) {
  Snapshot snapshot;
  if (is_shard_index(file)) {
    StateDict all;
    for (const std::string& shard : shards_of(file))
      std::ranges::move(load_snapshot(file.parent_path() / shard, model_key).weights,
                        std::back_inserter(all));
    return only_weights(std::move(all));
  }
  read_mapped(file, [&](std::string_view bytes) {
    snapshot = parse_snapshot(bytes, file, Tensors::kLoad, model_key);
  });
  if (snapshot.weights.empty()) {
    throw InputError(
        "{} holds no state dict; name its entry with finetune.model_key or, for a whole pickled "
        "model, save its state_dict()",
        file);
  }
  return snapshot;
}

Snapshot load_header(const fs::path& file) {
  if (is_shard_index(file)) return only_weights({});
  Snapshot header;
  read_mapped(
      file, [&](std::string_view bytes) { header = parse_snapshot(bytes, file, Tensors::kSkip); });
  return header;
}

std::optional<Snapshot> try_header(const fs::path& file) {
  try {
    return load_header(file);
  } catch (const InputError&) {
    return std::nullopt;
  }
}

}  // namespace trainer
