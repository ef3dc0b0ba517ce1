#include "checkpoint/pickle.h"

#include <bit>
#include <map>

#include "core/error.h"

namespace trainer {
namespace {

using Kind = PickleValue::Kind;

// The pickle machine. The opcodes' names are those of Python's pickletools.
class Machine {
 public:
  Machine(std::string_view bytes, std::deque<PickleValue>& values)
      : rest_(bytes), values_(values) {}

  const PickleValue* run() {
    for (uint8_t opcode = 0; (opcode = number(1)) != '.';) {  // STOP
      if (!scalar(opcode) && !container(opcode) && !object(opcode) && !bookkeeping(opcode)) {
        throw InputError("its pickle has the unsupported opcode {:#04x}", opcode);
      }
      if (values_.size() + stack_.size() + marks_.size() + memo_.size() > Pickle::kMaxValues) {
        throw InputError("its pickle has more than {} values", Pickle::kMaxValues);
      }
    }
    return pop();
  }

  std::string_view rest() const { return rest_; }

 private:
  bool scalar(uint8_t opcode) {
    switch (opcode) {
      case 'N': push({}); break;                                       // NONE
      case 0x88: push({.kind = Kind::kBool, .integer = 1}); break;     // NEWTRUE
      case 0x89: push({.kind = Kind::kBool}); break;                   // NEWFALSE
      case 'K': push_integer(static_cast<int64_t>(number(1))); break;  // BININT1
      case 'M': push_integer(static_cast<int64_t>(number(2))); break;  // BININT2
      case 'J': push_signed(4); break;                                 // BININT
      case 0x8a: push_signed(number(1)); break;                        // LONG1
      case 0x8b: push_signed(number(4)); break;                        // LONG4
      case 'G':                                                        // BINFLOAT
        push({.kind = Kind::kFloat, .real = std::bit_cast<double>(__builtin_bswap64(number(8)))});
        break;
      case 'U':                                        // SHORT_BINSTRING
      case 0x8c: push_bytes(Kind::kText, 1); break;    // SHORT_BINUNICODE
      case 'T':                                        // BINSTRING
      case 'X': push_bytes(Kind::kText, 4); break;     // BINUNICODE
      case 0x8d: push_bytes(Kind::kText, 8); break;    // BINUNICODE8
      case 'C': push_bytes(Kind::kOpaque, 1); break;   // SHORT_BINBYTES
      case 'B': push_bytes(Kind::kOpaque, 4); break;   // BINBYTES
      case 0x8e:                                       // BINBYTES8
      case 0x96: push_bytes(Kind::kOpaque, 8); break;  // BYTEARRAY8
      default: return false;
    }
    return true;
  }

  bool container(uint8_t opcode) {
    switch (opcode) {
      case ')':                                                                    // EMPTY_TUPLE
      case ']': push({.kind = Kind::kList}); break;                                // EMPTY_LIST
      case '}': push({.kind = Kind::kDict}); break;                                // EMPTY_DICT
      case 0x8f: push({.kind = Kind::kOpaque}); break;                             // EMPTY_SET
      case 0x85:                                                                   // TUPLE1
      case 0x86:                                                                   // TUPLE2
      case 0x87: push({.kind = Kind::kList, .items = pop(opcode - 0x84)}); break;  // TUPLE3
      case 't': push({.kind = Kind::kList, .items = pop_to_mark()}); break;        // TUPLE
      case 0x91: push({.kind = Kind::kOpaque, .items = pop_to_mark()}); break;     // FROZENSET
      case 'a': extend(pop(1)); break;                                             // APPEND
      case 's': extend(pop(2)); break;                                             // SETITEM
      case 'e':                                                                    // APPENDS
      case 'u':                                                                    // SETITEMS
      case 0x90: extend(pop_to_mark()); break;                                     // ADDITEMS
      default: return false;
    }
    return true;
  }

  bool object(uint8_t opcode) {
    switch (opcode) {
      case 'c': {  // GLOBAL
        const std::string_view module = line();
        push({.kind = Kind::kGlobal, .text = line(), .module = module});
        break;
      }
      case 0x93: {  // STACK_GLOBAL
        const auto names = pop(2);
        push({.kind = Kind::kGlobal, .text = names[1]->text, .module = names[0]->text});
        break;
      }
      case 'R':     // REDUCE
      case 0x81:    // NEWOBJ
      case 0x92: {  // NEWOBJ_EX
        const auto parts = pop(opcode == 0x92 ? 3 : 2);
        push({.kind = Kind::kCall, .callee = parts[0], .argument = parts[1]});
        break;
      }
      case 'b': pop(); break;  // BUILD: an object's attributes are of no use to us
      case 'Q': push({.kind = Kind::kPersistent, .argument = pop()}); break;  // BINPERSID
      default: return false;
    }
    return true;
  }

  bool bookkeeping(uint8_t opcode) {
    switch (opcode) {
      case 0x80: take(1); break;                         // PROTO
      case 0x95: take(8); break;                         // FRAME
      case '(': marks_.push_back(stack_.size()); break;  // MARK
      case '0': pop(); break;                            // POP
      case '1': pop_to_mark(); break;                    // POP_MARK
      case 'q': remember(number(1)); break;              // BINPUT
      case 'r': remember(number(4)); break;              // LONG_BINPUT
      case 0x94: remember(memo_.size()); break;          // MEMOIZE
      case 'h': recall(number(1)); break;                // BINGET
      case 'j': recall(number(4)); break;                // LONG_BINGET
      default: return false;
    }
    return true;
  }

  [[noreturn]] static void malformed() { throw InputError("its pickle is malformed or cut short"); }

  std::string_view take(uint64_t count) {
    if (count > rest_.size()) malformed();
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(count);
    return taken;
  }

  uint64_t number(uint64_t bytes) {
    uint64_t value = 0;
    const std::string_view digits = take(bytes);
    for (size_t i = 0; i < digits.size(); ++i)
      value |= uint64_t{static_cast<uint8_t>(digits[i])} << (8 * i);
    return value;
  }

  std::string_view line() {
    const std::string_view text = take(rest_.find('\n'));
    take(1);
    return text;
  }

  void push(PickleValue value) { stack_.push_back(&values_.emplace_back(std::move(value))); }
  void push_integer(int64_t value) { push({.kind = Kind::kInteger, .integer = value}); }
  void push_bytes(Kind kind, int length_bytes) {
    push({.kind = kind, .text = take(number(length_bytes))});
  }

  void push_signed(uint64_t bytes) {
    if (bytes > 8) {
      push({.kind = Kind::kOpaque, .text = take(bytes)});
      return;
    }
    const uint64_t unused_bits = (64 - 8 * bytes) % 64;
    push_integer(static_cast<int64_t>(number(bytes) << unused_bits) >> unused_bits);
  }

  PickleValue* top() const {
    if (stack_.empty()) malformed();
    return stack_.back();
  }

  const PickleValue* pop() { return pop(1)[0]; }

  std::vector<const PickleValue*> pop(size_t count) {
    if (count > stack_.size()) malformed();
    std::vector<const PickleValue*> items(stack_.end() - static_cast<ptrdiff_t>(count),
                                          stack_.end());
    stack_.resize(stack_.size() - count);
    return items;
  }

  std::vector<const PickleValue*> pop_to_mark() {
    if (marks_.empty() || marks_.back() > stack_.size()) malformed();
    const size_t count = stack_.size() - marks_.back();
    marks_.pop_back();
    return pop(count);
  }

  void extend(const std::vector<const PickleValue*>& items) {
    top()->items.insert(top()->items.end(), items.begin(), items.end());
  }

  void remember(uint64_t key) { memo_[key] = top(); }

  void recall(uint64_t key) {
    const auto found = memo_.find(key);
    if (found == memo_.end()) malformed();
    stack_.push_back(found->second);
  }

  std::string_view rest_;
  std::deque<PickleValue>& values_;
  std::vector<PickleValue*> stack_;
  std::vector<size_t> marks_;
  std::map<uint64_t, PickleValue*> memo_;
};

}  // namespace

bool PickleValue::is_call_of(std::string_view callee_module, std::string_view callee_name) const {
  return kind == Kind::kCall && callee->module == callee_module && callee->text == callee_name;
}

Pickle::Pickle(std::string_view bytes) {
  Machine machine(bytes, values_);
  root_ = machine.run();
  rest_ = machine.rest();
}

}  // namespace trainer
