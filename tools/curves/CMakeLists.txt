add_library(rdmabench_curves STATIC bends.cpp curve.cpp levels.cpp)
target_link_libraries(rdmabench_curves PUBLIC rdmabench_common)
