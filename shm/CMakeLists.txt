hwtap_layer(hwtap_shm shm USES Boost::headers ${CMAKE_DL_LIBS})
