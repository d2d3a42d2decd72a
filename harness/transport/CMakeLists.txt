add_folder(transport OBJECT rdmabench_common PkgConfig::verbs)
