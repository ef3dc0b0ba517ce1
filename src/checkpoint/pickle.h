#pragma once

#include <cstdint>
#include <deque>
#include <string_view>
#include <vector>

namespace trainer {

/// A value in a pickle. Nothing is imported or called: a class or a call is only a record.
struct PickleValue {
  enum class Kind : uint8_t {
    kNone,
    kBool,
    kInteger,
    kFloat,
    kText,
    kList,        ///< Also tuples
    kDict,        ///< `items` alternates keys and values
    kGlobal,      ///< `text` of `module`
    kCall,        ///< `callee` on `argument`, with any `items` that were then put in the result
    kPersistent,  ///< A reference to outside data, described by `argument`
    kOpaque,      ///< Bytes, sets and huge integers
  };

  Kind kind = Kind::kNone;
  int64_t integer = 0;
  double real = 0;
  std::string_view text{};
  std::string_view module{};
  const PickleValue* callee = nullptr;
  const PickleValue* argument = nullptr;
  std::vector<const PickleValue*> items{};

  bool is_call_of(std::string_view callee_module, std::string_view callee_name) const;
};

/// A data-only reader for pickle protocols 2 to 5. Values may be shared, and may contain
/// themselves. They point into `bytes`, which must outlive them.
class Pickle {
 public:
  static constexpr size_t kMaxValues = 4'000'000;

  /// Parses the pickle at the start of `bytes`. Throws InputError.
  explicit Pickle(std::string_view bytes);
  Pickle(const Pickle&) = delete;
  Pickle& operator=(const Pickle&) = delete;

  const PickleValue& root() const { return *root_; }
  const std::deque<PickleValue>& values() const { return values_; }
  /// The bytes that follow the pickle.
  std::string_view rest() const { return rest_; }

 private:
  std::deque<PickleValue> values_;
  const PickleValue* root_;
  std::string_view rest_;
};

}  // namespace trainer
