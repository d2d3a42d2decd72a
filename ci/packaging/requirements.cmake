# Finds libraries, and stops with the cause and the remedy where one is missing or too old.

function(require_version title oldest is_found version)
  if(NOT is_found)
    set(cause "which was not found")
  # Some builds of a library state no version, or 0.0.0. The compiler is then the judge.
  elseif(version VERSION_GREATER 0 AND version VERSION_LESS oldest)
    set(cause "but found ${version}")
  else()
    return()
  endif()
  # Otherwise the refused library would be remembered after a newer one is installed.
  unset(${title}_DIR CACHE)
  get_cmake_property(remembered CACHE_VARIABLES)
  list(FILTER remembered INCLUDE REGEX "^(__pkg_config_checked_|pkgcfg_lib_)")
  foreach(name IN LISTS remembered)
    unset(${name} CACHE)
  endforeach()
  if(oldest)
    string(APPEND title " ${oldest} or later")
  endif()
  message(FATAL_ERROR "rdmabench needs ${title}, ${cause}. 'ci/install compile' installs this system's packages. "
                      "If those are too old, or you are not root, docs/install.md gives other ways. ${ARGN}")
endfunction()

# A library with a CMake package.
macro(require_package name oldest)
  find_package(${name} QUIET)
  require_version(${name} ${oldest} "${${name}_FOUND}" "${${name}_VERSION}")
endmacro()

# A library that pkg-config knows, as PkgConfig::PREFIX. An `oldest` of 0 takes any version. Further arguments end the
# message.
macro(require_module prefix module oldest)
  pkg_check_modules(${prefix} QUIET IMPORTED_TARGET GLOBAL ${module})
  require_version(${module} ${oldest} "${${prefix}_FOUND}" "${${prefix}_VERSION}" ${ARGN})
endmacro()
