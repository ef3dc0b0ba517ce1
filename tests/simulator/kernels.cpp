// Takes the place of ops/gpu/launch.cu. For the tests' own process it is compiled with ASan and
// UBSan, which so check every access of our kernels, and its alignment.

#include <cstring>
#include <functional>
#include <memory>
#include <string_view>
#include <typeinfo>

#include "ops/gpu/launch.h"
#include "simulator/blocks.h"
#include "simulator/operator_log.h"
#include "simulator/settings.h"

namespace trainer::gpu {
namespace {

template <class Kernel>
void run_grid(const Kernel& kernel) {
  for (int block = 0; block < kernel.blocks(); ++block) {
    if constexpr (requires { typename Kernel::Shared; }) {
      const auto shared = std::make_unique<typename Kernel::Shared>();
      std::memset(shared.get(), 0xFF, sizeof *shared);  // NaN
      simulator::run_block(block, [&] { kernel(*shared); });
    } else {
      simulator::run_block(block, [&] { kernel(); });
    }
  }
}

}  // namespace

void launch_any(AnyKernel kernel) {
  std::visit(
      []<class Kernel>(const Kernel* chosen) {
        const std::string_view name = typeid(Kernel).name();
        const auto run = [name, copy = *chosen] {
          if (!simulator::is_named(name, simulator::settings().wrong)) run_grid(copy);
        };
        run();
        simulator::note_launch(name, run);
      },
      kernel);
}

}  // namespace trainer::gpu
