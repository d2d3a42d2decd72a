add_folder(node STATIC rdmabench_fleet)
