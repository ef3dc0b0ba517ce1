#include "trainer/dist/launch.h"

#include <unistd.h>

#include <spdlog/spdlog.h>
#include <array>
#include <ctime>

#include "core/error.h"
#include "core/files.h"
#include "core/json.h"
#include "core/system.h"
#include "core/text.h"

namespace trainer {
namespace {

struct Variables {
  const char* rank;
  const char* size;
  const char* local_rank;
  const char* local_size;
};

// Innermost launcher first: torchrun and mpirun often run inside a SLURM job. Only srun sets
// SLURM_STEP_NUM_TASKS; a batch script that calls trainer directly is a run of one.
constexpr std::array kLaunchers{
    Variables{"RANK", "WORLD_SIZE", "LOCAL_RANK", "LOCAL_WORLD_SIZE"},
    Variables{"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_RANK",
              "OMPI_COMM_WORLD_LOCAL_SIZE"},
    Variables{"PMI_RANK", "PMI_SIZE", "MPI_LOCALRANKID", "MPI_LOCALNRANKS"},
    Variables{"SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_LOCALID", "SLURM_STEP_TASKS_PER_NODE"},
};
constexpr const Variables& kPmi = kLaunchers[2];
constexpr const Variables& kSlurm = kLaunchers[3];

std::optional<int> read_count(const char* name) {
  const auto text = environment_variable(name);
  if (!text) return std::nullopt;
  // SLURM writes "4(x2),3" for nodes with 4, 4 and 3 tasks.
  const auto value = parse_number<int>(text->substr(0, text->find_first_of("(,")));
  if (!value || *value < 0) {
    throw InputError("the environment variable {} is '{}', expected a whole number", name, *text);
  }
  return value;
}

void read_rendezvous(Launch& launch) {
  if (const auto address = environment_variable("MASTER_ADDR")) {
    launch.master_address = *address;
  } else if (launch.local_size < launch.size) {
    throw InputError(
        "a run of {} ranks on several machines needs MASTER_ADDR, the address of "
        "rank 0's machine",
        launch.size);
  }
  // Two SLURM jobs may share a machine.
  const int job_offset = read_count("SLURM_JOB_ID").value_or(0) % 1000;
  launch.master_port = read_count("MASTER_PORT").value_or(launch.master_port + job_offset);
  if (launch.master_port == 0 || launch.master_port > 65535) {
    throw InputError("MASTER_PORT is {}, expected 1 to 65535", launch.master_port);
  }
  launch.launcher_serves_store = environment_variable("TORCHELASTIC_USE_AGENT_STORE") == "True";
  launch.restart_count = read_count("TORCHELASTIC_RESTART_COUNT").value_or(0);
  launch.store_socket = read_count("TRAINER_STORE_SOCKET");
}

// The first row that gives both a rank and a size, or null for a run of one.
const Variables* find_launcher() {
  const auto refuse = [](const Variables& names) {
    return InputError("{} is {}, so {} must be set to a number below that", names.size,
                      read_count(names.size).value_or(0), names.rank);
  };
  const Variables* incomplete = nullptr;
  for (const Variables& names : kLaunchers) {
    const std::optional<int> size = read_count(names.size);
    if (!size) continue;
    if (size == 1) return nullptr;
    const std::optional<int> rank = read_count(names.rank);
    if (rank >= size) throw refuse(names);
    if (rank) return &names;
    if (incomplete == nullptr) incomplete = &names;
  }
  if (incomplete != nullptr) throw refuse(*incomplete);
  return nullptr;
}

// srun --mpi=pmi2, and scripts that export only RANK, leave the local values to SLURM.
Variables local_names(const Variables& names) {
  const bool same_tasks = read_count(kSlurm.rank) == read_count(names.rank) &&
                          read_count(kSlurm.size) == read_count(names.size);
  return same_tasks ? kSlurm : names;
}

// `srun --pty bash` starts one shell, whatever its variables say of tasks. A program that srun
// starts from there is its task's own process, and other launchers bring variables of their own.
bool is_only_a_shell_from_srun(const Variables& names) {
  const bool from_srun = &names == &kSlurm || (&names == &kPmi && !read_count(kPmi.local_rank));
  return from_srun && environment_variable("SLURM_PTY_PORT") &&
         read_count("SLURM_TASK_PID") != getpid();
}

}  // namespace

Launch Launch::from_environment() {
  const Variables* const names = find_launcher();
  if (names == nullptr || is_only_a_shell_from_srun(*names)) return {};
  const auto local = [&](const char* Variables::* name) {
    const std::optional<int> own = read_count(names->*name);
    return own ? own : read_count(local_names(*names).*name);
  };
  Launch launch;
  launch.rank = read_count(names->rank).value_or(0);
  launch.size = read_count(names->size).value_or(1);
  launch.local_rank = local(&Variables::local_rank).value_or(0);
  launch.local_size = std::max(local(&Variables::local_size).value_or(1), launch.local_rank + 1);
  read_rendezvous(launch);
  return launch;
}

void report_to_launcher(const std::string& message) noexcept {
  try {
    const std::optional<std::string> file = environment_variable("TORCHELASTIC_ERROR_FILE");
    if (!file || file->empty()) return;
    const std::string text = to_valid_utf8(message);
    // torchrun prints the call stack, and blames the rank with the earliest time.
    const Json details{{"py_callstack", text}, {"timestamp", std::to_string(std::time(nullptr))}};
    write_atomically(*file, Json{{"message", {{"message", text}, {"extraInfo", details}}}}.dump());
  } catch (const std::exception& error) {
    spdlog::debug("torchrun's error file is not written: {}", error.what());
  }
}

}  // namespace trainer
