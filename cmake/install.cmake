include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/trainer)
# A separate build path would be padded with an empty entry, which loads libraries from the current folder.
set_target_properties(trainer PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON BUILD_WITH_INSTALL_RPATH ON)
set_target_properties(trainer_cli PROPERTIES EXPORT_NAME trainer)
install(TARGETS trainer)
install(TARGETS ${trainer_libraries} EXPORT trainerTargets INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(EXPORT trainerTargets NAMESPACE trainer:: DESTINATION ${package_dir})
install(DIRECTORY include/trainer TYPE INCLUDE)
install(DIRECTORY docs TYPE DOC)
install(FILES README.md LICENSE TYPE DOC)

configure_file(cmake/trainerConfig.cmake.in trainerConfig.cmake @ONLY)
write_basic_package_version_file(trainerConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(FILES cmake/dependencies.cmake ${PROJECT_BINARY_DIR}/trainerConfig.cmake
  ${PROJECT_BINARY_DIR}/trainerConfigVersion.cmake DESTINATION ${package_dir})
