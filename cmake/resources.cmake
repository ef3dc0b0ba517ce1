# Writes the source that defines resources(), so that the program needs no files beside it.
function(embed_resources output)
  file(GLOB files CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} ${ARGN})
  set(entries "")
  foreach(path IN LISTS files)
    file(READ ${path} text)
    string(APPEND entries "{\"${path}\", R\"resource(${text})resource\"},\n")
  endforeach()
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${files})
  file(CONFIGURE OUTPUT ${output} @ONLY CONTENT [[#include "core/resources.h"
const std::map<std::string, std::string_view>& trainer::resources() {
  static const std::map<std::string, std::string_view> all{@entries@};
  return all;
}
]])
endfunction()
