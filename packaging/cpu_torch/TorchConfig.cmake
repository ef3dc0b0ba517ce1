# pip's torch without its CUDA parts, which the package's own file insists on.
# TORCH_INSTALL_PREFIX is the package's folder.
foreach(library c10 torch_cpu)
  add_library(${library} SHARED IMPORTED)
  set_target_properties(${library} PROPERTIES
    IMPORTED_LOCATION "${TORCH_INSTALL_PREFIX}/lib/lib${library}.so"
    INTERFACE_INCLUDE_DIRECTORIES "${TORCH_INSTALL_PREFIX}/include;${TORCH_INSTALL_PREFIX}/include/torch/csrc/api/include")
endforeach()
add_library(torch INTERFACE IMPORTED)
target_link_libraries(torch INTERFACE torch_cpu c10)
target_compile_definitions(torch INTERFACE USE_DISTRIBUTED USE_C10D_GLOO)
