# Compiles through ccache, where it is installed and no other launcher was chosen.
find_program(CCACHE_PROGRAM ccache)
if(CCACHE_PROGRAM AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  # Depend mode spares a cold build its second run of the preprocessor. Without the sloppiness, ccache refuses
  # every file that uses a precompiled header.
  foreach(language C CXX)
    set(CMAKE_${language}_COMPILER_LAUNCHER env CCACHE_DEPEND=1 CCACHE_SLOPPINESS=pch_defines,time_macros
        ${CCACHE_PROGRAM})
  endforeach()
endif()
