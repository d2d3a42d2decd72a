add_folder(kernels STATIC rdmabench_run)
