add_library(hwtap_mpi SHARED calls.c helper.c job.c library.c regions.c tally.c)
target_link_libraries(hwtap_mpi PRIVATE ${CMAKE_DL_LIBS})
set_target_properties(hwtap_mpi PROPERTIES BUILD_RPATH $ORIGIN INSTALL_RPATH $ORIGIN UNITY_BUILD OFF)
install(TARGETS hwtap_mpi)
