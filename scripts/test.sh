#!/usr/bin/env bash
# Sets up, builds and runs every test. Usage: scripts/test.sh [--cuda]
set -euo pipefail
# shellcheck source=scripts/environment.sh
source "$(dirname "$0")/environment.sh"

parse_flavor "$@"
open_mpi=$(environment openmpi)
mpich=$(environment mpich)
export TRAINER_OPEN_MPI=$open_mpi/bin/mpirun TRAINER_MPICH=$mpich/bin/mpirun
build "$FLAVOR" trainer trainer_tests
test_build "$FLAVOR"
