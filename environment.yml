# All that hwtap needs to build, with no root, for glibc 2.28 (RHEL 8) or later. docs/install.md has the steps.
name: hwtap
channels:
  - conda-forge
  - nodefaults
dependencies:
  - gxx_linux-64 =13
  - sysroot_linux-64 =2.28
  - cmake >=3.25
  - ninja
  - pkg-config
  - cli11
  - fmt
  - libarchive
  - libboost-headers
  - libdrm
  - libhwloc
  - liburing
  - libxml2-devel  # hwloc.pc requires it
  - ncurses
  - nlohmann_json
  - rapidjson
  - tomlplusplus
  - zlib
  - zstd
