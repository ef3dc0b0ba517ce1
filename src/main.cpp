#include "trainer/cli/cli.h"

int main(int argc, char** argv) { return trainer::run_cli(argc, argv); }
