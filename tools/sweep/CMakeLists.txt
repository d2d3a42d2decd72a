add_folder(sweep STATIC rdmabench_run rdmabench_console)
