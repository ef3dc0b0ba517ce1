#include <ATen/Parallel.h>
#include <gmock/gmock.h>

#include <cstdlib>

#include "core/log.h"

int main(int argc, char** argv) {
  testing::InitGoogleMock(&argc, argv);
  trainer::init_logging(0);
  // Tests run side by side, where spinning threads would only steal each other's cores.
  setenv("OMP_NUM_THREADS", "1", 1);
  setenv("OMP_WAIT_POLICY", "passive", 1);
  at::set_num_threads(1);
  return RUN_ALL_TESTS();
}
