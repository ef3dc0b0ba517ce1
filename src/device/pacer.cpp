#include "device/pacer.h"

#include <c10/core/impl/VirtualGuardImpl.h>

namespace trainer {

void Pacer::begin_update() {
  for (; unfinished_.size() >= 2; unfinished_.pop_front()) unfinished_.front().synchronize();
}

void Pacer::end_update() {
  if (device_.is_cpu()) return;
  const c10::Stream current = c10::impl::VirtualGuardImpl(device_.type()).getStream(device_);
  unfinished_.emplace_back(device_.type()).record(current);
}

}  // namespace trainer
