add_folder(kernels OBJECT rdmabench_run)
