if(NOT CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64)$")
  message(NOTICE "NOT built: the emulated card and its tests, as it decodes x86-64 instructions")
  return()
endif()

# The card is preloaded into programs that have no sanitizer, and runs in their signal handlers.
add_compile_options(-fno-sanitize=all)
add_link_options(-fno-sanitize=all)

file(GLOB vendor_sources CONFIGURE_DEPENDS efa/*.cpp mlx5/*.cpp)
list(FILTER vendor_sources EXCLUDE REGEX bare_loops.cpp$)
add_library(card STATIC card.cpp command.cpp delivery.cpp device_files.cpp doorbell_pages.cpp events.cpp fabric.cpp
            instruction_tally.cpp meter.cpp model.cpp objects.cpp port.cpp qp_commands.cpp regions.cpp reordering.cpp
            requester.cpp responder.cpp settings.cpp stopped_clock.cpp stopwatch.cpp store_decoder.cpp system.cpp
            transfer.cpp transitions.cpp uverbs.cpp xrc.cpp ${vendor_sources})
# Only the headers of libibverbs, so that the program's own search path picks the rdma-core.
target_include_directories(card SYSTEM PUBLIC ${verbs_INCLUDE_DIRS})
target_link_libraries(card PUBLIC fmt::fmt Threads::Threads ${CMAKE_DL_LIBS})

add_library(emulated-card MODULE libc.cpp)
target_link_libraries(emulated-card PRIVATE card)

add_executable(write-card-sysfs write_sysfs.cpp)
target_link_libraries(write-card-sysfs PRIVATE card)
add_custom_command(OUTPUT ${PROJECT_BINARY_DIR}/cards/written DEPENDS write-card-sysfs
  COMMAND write-card-sysfs ${PROJECT_BINARY_DIR}/cards
  COMMAND ${CMAKE_COMMAND} -E touch ${PROJECT_BINARY_DIR}/cards/written)
add_custom_target(card-sysfs DEPENDS ${PROJECT_BINARY_DIR}/cards/written)

add_executable(on-card on_card.cpp)
target_link_libraries(on-card PRIVATE fmt::fmt)
add_dependencies(on-card emulated-card card-sysfs stand-in-cuda stand-in-hip stand-in-hsa)

pkg_check_modules(mlx5 REQUIRED IMPORTED_TARGET libmlx5)
add_executable(bare-loops mlx5/bare_loops.cpp)
target_link_libraries(bare-loops PRIVATE PkgConfig::mlx5 PkgConfig::verbs)

pkg_check_modules(efa REQUIRED IMPORTED_TARGET libefa)
file(GLOB selftest_sources CONFIGURE_DEPENDS selftest/*.cpp)
add_executable(card_tests ${selftest_sources} store_decoder.cpp)
target_link_libraries(card_tests PRIVATE PkgConfig::efa PkgConfig::mlx5 PkgConfig::verbs GTest::gmock GTest::gtest_main
                      stand-in-cuda stand-in-hip stand-in-hsa)
# The stand-ins must come before a real CUDA or ROCm on LD_LIBRARY_PATH.
target_link_options(card_tests PRIVATE -Wl,--disable-new-dtags)
target_compile_options(card_tests PRIVATE ${test_options})
# The card must see the sendmsg of fabric_test.cpp.
set_target_properties(card_tests PROPERTIES ENABLE_EXPORTS ON)
add_dependencies(card_tests on-card)
foreach(card mlx5-ib mlx5-roce efa)
  if(card STREQUAL efa)
    set(suites "Efa*")
  else()
    set(suites "-Efa*")
  endif()
  add_test(NAME card_tests_${card}
           COMMAND on-card ${card} --fabric ${CMAKE_CURRENT_BINARY_DIR} -- $<TARGET_FILE:card_tests>
                   --gtest_filter=${suites})
  set_tests_properties(card_tests_${card} PROPERTIES TIMEOUT ${unit_test_seconds})
endforeach()
