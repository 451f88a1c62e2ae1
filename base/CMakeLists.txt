hwtap_layer(hwtap_base base USES Boost::headers)
