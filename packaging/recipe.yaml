# The conda package, for CPUs. scripts/package.sh builds it.
package:
  name: trainer
  version: 0.1.0

source:
  path: ..

build:
  script:
    - >-
      cmake -B build -G Ninja -DCMAKE_CXX_COMPILER=clang++ -DCMAKE_C_COMPILER=clang
      -DCMAKE_PREFIX_PATH=$PREFIX -DCMAKE_INSTALL_PREFIX=$PREFIX -DCMAKE_INSTALL_LIBDIR=lib
      -DTRAINER_TESTS=OFF
    - cmake --build build --parallel $CPU_COUNT
    - cmake --install build

requirements:
  build:
    - clangxx 22.1.*
    - gxx 14.*
    - sysroot_linux-64 2.28.*
    - cmake 4.*
    - ninja
    - pkg-config
  host:
    - libtorch 2.10.0.* cpu_mkl*
    - libopencv 4.13.* headless*
    - ffmpeg 8.* lgpl*
    - icu
    - libcrc32c
    - libarchive 3.* lgpl*
    - libcurl 8.*
    - libdeflate
    - libheif 1.* lgpl*
    - libhwy 1.4.*
    - libparquet
    - onnxruntime-cpp 1.* *cpu
    - pugixml 1.*
    - libjpeg-turbo 3.*
    - llvm-openmp
    - openssl 3.*
    - yaml-cpp 0.8.*
    - cli11 2.*
    - spdlog 1.17.*
    - fmt
    - nlohmann_json 3.12.*
    - zlib
  run:
    # Without the build strings, installers pick CUDA's LibTorch and Qt's OpenCV.
    - libtorch 2.10.0.* cpu_mkl*
    - libopencv 4.13.* headless*
    - libheif 1.* lgpl*

tests:
  - script:
      - trainer init demo --demo
      - trainer --folder demo solver.epochs=1

about:
  license: MIT
  license_file: LICENSE
  summary: Trains image and video classifiers from an experiment folder
