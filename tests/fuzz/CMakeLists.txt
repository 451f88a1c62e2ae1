add_library(fuzz_targets OBJECT engine_targets.cpp main.cpp reader_targets.cpp sources_target.cpp
  ../support/fpga_tree.cpp)
target_link_libraries(fuzz_targets PUBLIC hwtap_support hwtap_capture hwtap_schedule hwtap_sources hwtap_render_commands
  hwtap_render_exports hwtap_render_report)
if(HWTAP_FUZZ)
  add_executable(hwtap_fuzz)
  target_link_libraries(hwtap_fuzz PRIVATE fuzz_targets)
  target_link_options(hwtap_fuzz PRIVATE -fsanitize=fuzzer)
else()
  # It is here for the linter.
  set_target_properties(fuzz_targets PROPERTIES EXCLUDE_FROM_ALL ON)
endif()
