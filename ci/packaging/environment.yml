# Everything that a build needs, from conda-forge, with no root. docs/install.md has the commands.
name: rdmabench
channels:
  - conda-forge
  - nodefaults
dependencies:
  - cxx-compiler
  - binutils
  - cmake
  - ninja
  - pkg-config
  - rdma-core
  - libnuma
  - libhwloc
  - benchmark
  - fmt
  - nlohmann_json
  - cli11
  - libboost-headers
  - libmemcached
  - libsodium
  - re2
  - xxhash
  - matplotlib-base
  - jinja2
