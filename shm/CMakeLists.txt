hwtap_layer(hwtap_shm shm
  clock.cpp drafts.cpp hardware.cpp mapping.cpp metric.cpp segment_reader.cpp segment_writer.cpp support/device_ids.cpp support/quantity.cpp support/text.cpp
  USES Boost::headers ${CMAKE_DL_LIBS})
