pkg_check_modules(rdmacm REQUIRED IMPORTED_TARGET librdmacm)

add_folder(verbs STATIC rdmabench_transport rdmabench_memory PkgConfig::rdmacm ${CMAKE_DL_LIBS})
