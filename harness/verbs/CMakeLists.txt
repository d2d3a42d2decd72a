add_folder(verbs STATIC rdmabench_transport rdmabench_memory PkgConfig::rdmacm ${CMAKE_DL_LIBS})
