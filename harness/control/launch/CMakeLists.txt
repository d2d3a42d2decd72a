add_library(rdmabench_launch STATIC
  launcher.cpp mpi_backend.cpp parent_watch.cpp slurm.cpp slurm_node.cpp ssh_agents.cpp ssh_log.cpp)
target_link_libraries(rdmabench_launch PUBLIC rdmabench_control PRIVATE ${CMAKE_DL_LIBS})

# A module of its own, so that the program starts where MPI's libraries are missing.
set(RDMABENCH_MPI AUTO CACHE STRING "Build the MPI module: ON, OFF, or AUTO for if MPI is found")
set(MPI_CXX_SKIP_MPICXX ON)
if(RDMABENCH_MPI STREQUAL AUTO)
  find_package(MPI COMPONENTS CXX)
elseif(RDMABENCH_MPI)
  find_package(MPI REQUIRED COMPONENTS CXX)
endif()
if(MPI_CXX_FOUND)
  add_library(mpi_module MODULE mpi_module.cpp)
  set_target_properties(mpi_module PROPERTIES OUTPUT_NAME rdmabench-mpi UNITY_BUILD OFF CXX_VISIBILITY_PRESET default)
  target_link_libraries(mpi_module PRIVATE MPI::MPI_CXX)
  add_dependencies(rdmabench_launch mpi_module)
endif()
