#include "trainer/models/layers/cost.h"

namespace trainer {
namespace {

thread_local CostLedger* open_ledger = nullptr;

}  // namespace

CostLedger::CostLedger() { open_ledger = this; }
CostLedger::~CostLedger() { open_ledger = nullptr; }

at::Tensor CostLedger::report(const Layer& layer, int64_t macs, at::Tensor output) {
  if (open_ledger != nullptr)
    open_ledger->entries_.push_back({&layer, macs, output.sizes().slice(1).vec()});
  return output;
}

}  // namespace trainer
