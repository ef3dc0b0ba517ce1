#pragma once

#include <ATen/ATen.h>

#include <memory>

#include "checkpoint/pickle.h"

namespace trainer {

/// The two ways in which torch.save has laid out a pickle and its tensors' bytes.
class PthContainer {
 public:
  virtual ~PthContainer() = default;
  virtual const PickleValue& root() const = 0;
  /// Returns the storage under `key`; repeated calls return the same object.
  virtual const c10::Storage& storage(std::string_view key) = 0;
};

// `bytes` must outlive the result. These throw InputError and c10::Error.
std::unique_ptr<PthContainer> open_zip_container(std::string_view bytes);
/// Opens the format from before PyTorch 1.6; null if the bytes do not start like it.
std::unique_ptr<PthContainer> open_legacy_container(std::string_view bytes);

/// A pickle's reference to a storage.
struct StorageReference {
  explicit StorageReference(const PickleValue& persistent);

  at::ScalarType dtype;
  std::string_view key;
};

/// Returns a tuple's item. Throws InputError if it is missing or of another kind.
const PickleValue& item(const PickleValue& tuple, size_t index, PickleValue::Kind kind);

}  // namespace trainer
