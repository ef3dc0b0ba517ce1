#!/usr/bin/env bash
# Packs what scripts/offline.sh needs, but for PyTorch, FFmpeg, libheif, Arrow and ONNX Runtime.
# Usage: scripts/kit.sh [FILE]
set -euo pipefail
# shellcheck source=scripts/environment.sh
source "$(dirname "$0")/environment.sh"

archive=${1:-$ROOT/build/kit.tar.xz}
prefix=$(environment kit)
kit=$(mktemp -d)
trap 'rm -r "$kit"' EXIT

mkdir -p "$kit"/lib/cmake/{hwy,opencv4} "$(dirname "$archive")"
(cd "$prefix" && cp --recursive --dereference --parents --target-directory "$kit" \
  bin/{cmake,ctest,ninja} share/cmake-*/{Modules,Templates} \
  include/{CLI,crc32c,curl,fmt,gmock,gtest,hwy,nlohmann,opencv4,openssl,spdlog,unicode,yaml-cpp} \
  include/{archive,archive_entry,jconfig,jerror,jmorecfg,jpeglib,zconf,zlib}.h \
  include/{libdeflate,png,pngconf,pnglibconf,tiff,tiffconf,tiffio,tiffvers}.h include/pugi*.hpp \
  lib/cmake/{Crc32c,GTest,fmt,libdeflate,pugixml,spdlog,yaml-cpp} share/cmake/{CLI11,nlohmann_json})

# Of OpenCV's many modules, two are used.
find "$kit/include/opencv4/opencv2" -mindepth 1 -maxdepth 1 -type d ! -name core ! -name imgcodecs \
  -exec rm -r {} +
# Headers for other processors, and for formatting dates and numbers.
rm -r "$kit"/include/hwy/{contrib,tests,ops/{arm,loongarch,ppc,rvv,wasm}*} \
  "$kit"/include/opencv4/opencv2/core/{cuda,opencl,hal/intrin*} "$kit"/include/unicode/*{fmt,format}*.h

# Each library that is linked, under all its names, and then whatever those and the programs load.
for name in archive crc32c crypto curl deflate fmt gmock gmock_main gtest gtest_main hwy icuuc jpeg \
  opencv_core opencv_imgcodecs png png16 pugixml spdlog ssl stdc++ tiff yaml-cpp z; do
  cp --no-dereference "$prefix/lib/lib$name".so* "$kit/lib"
  ldd "$prefix/lib/lib$name.so"
done | cat - <(ldd "$prefix"/bin/{cmake,ctest,ninja}) |
  awk -v prefix="$prefix" 'index($3, prefix) == 1 { print $1, $3 }' | sort -u |
  while read -r name file; do
    # PyTorch brings the OpenMP runtime, and there must be only one.
    [[ $name == libgomp* || -e $kit/lib/$name ]] || cp --dereference "$file" "$kit/lib/$name"
  done
find "$kit/bin" "$kit/lib" -maxdepth 1 -type f -exec strip --strip-unneeded {} +

# OpenCV's own file insists on all its modules.
cat >"$kit/lib/cmake/opencv4/OpenCVConfig.cmake" <<'CMAKE'
foreach(module core imgcodecs)
  add_library(opencv_${module} SHARED IMPORTED)
  set_target_properties(opencv_${module} PROPERTIES
    IMPORTED_LOCATION "${CMAKE_CURRENT_LIST_DIR}/../../libopencv_${module}.so"
    INTERFACE_INCLUDE_DIRECTORIES "${CMAKE_CURRENT_LIST_DIR}/../../../include/opencv4")
endforeach()
CMAKE
cp "$prefix/lib/cmake/opencv4/OpenCVConfig-version.cmake" "$kit/lib/cmake/opencv4"
# So does Highway's.
cat >"$kit/lib/cmake/hwy/hwy-config.cmake" <<'CMAKE'
add_library(hwy::hwy SHARED IMPORTED)
set_target_properties(hwy::hwy PROPERTIES
  IMPORTED_LOCATION "${CMAKE_CURRENT_LIST_DIR}/../../libhwy.so"
  INTERFACE_COMPILE_DEFINITIONS HWY_SHARED_DEFINE
  INTERFACE_INCLUDE_DIRECTORIES "${CMAKE_CURRENT_LIST_DIR}/../../../include")
CMAKE
cp "$prefix/lib/cmake/hwy/hwy-config-version.cmake" "$kit/lib/cmake/hwy"

tar --create --sort=name --directory "$kit" . | xz --threads=0 --x86 --lzma2=preset=9 >"$archive"
say "Wrote $archive, of $(($(stat --format=%s "$archive") / 1000000)) MB"
