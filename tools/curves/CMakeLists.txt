add_library(rdmabench_curves STATIC knees.cpp curve.cpp levels.cpp)
target_link_libraries(rdmabench_curves PUBLIC rdmabench_common)
