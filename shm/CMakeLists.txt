hwtap_layer(hwtap_shm shm USES hwtap_base ${CMAKE_DL_LIBS})
