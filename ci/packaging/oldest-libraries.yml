# The oldest compiler and libraries that conda-forge has of those that rdmabench supports. ci/package builds with them,
# because what is built for glibc 2.28 and rdma-core 28 runs on every later release.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - gxx_linux-64=11.4
  - sysroot_linux-64=2.28
  - rdma-core=28.9
  # That build of rdma-core needs it, and does not say so.
  - libnl
  - libnuma=2.0.18
  - libhwloc=2.4.1
  # hwloc links it. This build is without ICU, which would triple the archive's size.
  - libxml2=2.13.9=h2cb61b6_0
  - benchmark=1.6.1
  - fmt=8.1.1
  - nlohmann_json=3.10.2
  - cli11=2.3.1
  - libmemcached=1.0.18
  - libsodium=1.0.18
  - re2=2021.11.01
  - xxhash=0.8.0
