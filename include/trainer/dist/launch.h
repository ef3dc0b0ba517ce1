#pragma once

#include <optional>
#include <string>

namespace trainer {

/// This process's place in a run, as its launcher describes it. The default is a run of one.
struct Launch {
  int rank = 0;
  int size = 1;
  int local_rank = 0;
  /// The number of ranks on this machine.
  int local_size = 1;
  std::string master_address = "127.0.0.1";
  int master_port = 29500;
  /// torchrun serves the rendezvous store itself; otherwise rank 0 does.
  bool launcher_serves_store = false;
  /// How often torchrun has restarted the ranks of this machine.
  int restart_count = 0;
  /// The listening socket that `trainer --nproc` hands to rank 0.
  std::optional<int> store_socket;

  /// Reads the variables of torchrun, mpirun (Open MPI, MPICH) or srun. Throws InputError.
  static Launch from_environment();
};

/// Writes the cause of a failure where torchrun looks for it, if torchrun started this process. Its
/// summary then shows that cause. Never throws.
void report_to_launcher(const std::string& message) noexcept;

}  // namespace trainer
