# These objects define all that cuda_absent.cpp, nccl_absent.cpp and launch_absent.cpp do, so the
# linker leaves those out. Registering a device is for the whole process, hence programs of their own.
add_library(simulator OBJECT accelerator.cpp autocast.cpp backend.cpp blocks.cpp collectives.cpp
  fallback.cpp memory.cpp operators.cpp timeline.cpp)
target_include_directories(simulator PUBLIC .. ../../src)
target_link_libraries(simulator PUBLIC trainer_lib)
target_compile_options(simulator PRIVATE -O1)
unite_by_folder(simulator)
set_source_files_properties(autocast.cpp blocks.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
set_source_files_properties(autocast.cpp PROPERTIES COMPILE_OPTIONS -O0)

# The tests' own process runs our kernels under ASan and UBSan, on every family of models. The
# whole jobs that they start would take twice as long with those.
foreach(kernels IN ITEMS plain_kernels sanitized_kernels)
  add_library(${kernels} OBJECT kernels.cpp)
  target_link_libraries(${kernels} PRIVATE simulator)
  target_compile_options(${kernels} PRIVATE -O2)
endforeach()
target_compile_definitions(sanitized_kernels PRIVATE _GLIBCXX_ASSERTIONS)
target_compile_options(sanitized_kernels PRIVATE -g1 -fno-sanitize-recover=all -fsanitize-address-use-after-return=never
  -fsanitize=address,alignment,signed-integer-overflow,integer-divide-by-zero,shift)
target_link_options(sanitized_kernels INTERFACE -fsanitize=address,undefined)

add_executable(simulated_trainer main.cpp)
target_link_libraries(simulated_trainer PRIVATE simulator plain_kernels trainer_cli)

# Every test of a GPU, and those that need the simulator's own counts and faults. The demo would
# take minutes, and show nothing that comparing each job with the CPU does not.
add_test_program(simulated_tests simulated_trainer 2 TEST_PREFIX Simulated. TEST_FILTER */cuda:Simulat*-Demo.*)
file(GLOB own_tests CONFIGURE_DEPENDS *_test.cpp)
target_sources(simulated_tests PRIVATE ${own_tests})
target_link_libraries(simulated_tests PRIVATE simulator sanitized_kernels)
set_source_files_properties(${own_tests} PROPERTIES UNITY_GROUP own_tests)
set_target_properties(simulated_tests PROPERTIES UNITY_BUILD ${TRAINER_UNITY} UNITY_BUILD_MODE GROUP UNITY_BUILD_RELOCATABLE ON)
