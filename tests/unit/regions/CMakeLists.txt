# The whole harness on the simulated NIC, with some of its calls passing through the tests.
add_unit_tests(regions_tests
  SOURCES quirks_test.cpp regions_test.cpp
  LIBRARIES simnic rdmabench_run rdmabench_registered)
foreach(call ibv_reg_mr ibv_reg_mr_iova2 ibv_dereg_mr ibv_open_device ibv_create_qp ibv_query_qp_data_in_order
             move_pages)
  target_link_options(regions_tests PRIVATE LINKER:--wrap=${call})
endforeach()
