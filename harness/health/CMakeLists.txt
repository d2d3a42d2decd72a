add_folder(health STATIC rdmabench_verbs)
