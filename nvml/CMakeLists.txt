hwtap_layer(hwtap_nvml nvml USES hwtap_base ${CMAKE_DL_LIBS})
