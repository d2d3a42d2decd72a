pkg_check_modules(rdmacm REQUIRED IMPORTED_TARGET librdmacm)

add_folder(verbs STATIC rdmabench_common rdmabench_plan PkgConfig::verbs PkgConfig::rdmacm)
