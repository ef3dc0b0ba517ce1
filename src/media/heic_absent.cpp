#include "core/error.h"
#include "media/raster.h"

namespace trainer {

Raster read_heic(std::string_view /*bytes*/, const DecodeOptions& /*options*/) {
  throw InputError(
      "this build has no libheif, and so no HEIC; scripts/build.sh makes one that has");
}

}  // namespace trainer
