# Release 0.1 installed these under trainer/engine/. Each now forwards to where its declarations are.
function(forward_header name to)
  file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/include/trainer/engine/${name}.h
    CONTENT "#pragma once\n\n#include \"trainer/${to}.h\"\n")
endfunction()

foreach(moved IN ITEMS setup/failure setup/runtime tools/bench tools/catalog tools/check tools/init
    tools/starter train/ranking train/resume train/step_meter train/teacher train/training)
  cmake_path(GET moved FILENAME name)
  forward_header(${name} ${moved})
endforeach()
foreach(name IN ITEMS data_index data_setup evaluator experiment export inference learner model_setup
    model_source options reporting selftest step_graph swa testing trained_model)
  forward_header(${name} compat/engine)
endforeach()
target_include_directories(trainer_lib INTERFACE $<BUILD_INTERFACE:${PROJECT_BINARY_DIR}/include>)
