add_folder(memory OBJECT rdmabench_common PkgConfig::verbs PkgConfig::numa ${CMAKE_DL_LIBS})
