# What goes with oldest-libraries.yml and is not linked. It is a second environment because this CMake and this Boost
# conflict with that one's libxml2.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - cmake=3.20
  - ninja
  - pkg-config
  - patchelf
  - boost-cpp=1.74
  - python=3.9
  - matplotlib-base=3.4
  - numpy<1.24
  - jinja2
  - jsonschema
  - pandas
  - pytest
  - pytest-xdist
  - scipy
