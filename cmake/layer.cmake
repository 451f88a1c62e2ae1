# hwtap_layer(TARGET DIRECTORY SOURCES... [USES targets...])
#
# A static library that can include the headers of its own directory and of the layers that it uses, and no
# others: its include path holds a link to that one directory, and not the source tree.
function(hwtap_layer target directory)
  cmake_parse_arguments(PARSE_ARGV 2 arg "" "" USES)
  set(view ${PROJECT_BINARY_DIR}/layers/${target})
  cmake_path(GET directory PARENT_PATH parent)
  file(MAKE_DIRECTORY ${view}/${parent})
  file(CREATE_LINK ${PROJECT_SOURCE_DIR}/${directory} ${view}/${directory} SYMBOLIC)
  list(TRANSFORM arg_UNPARSED_ARGUMENTS PREPEND ${PROJECT_SOURCE_DIR}/${directory}/)
  add_library(${target} STATIC ${arg_UNPARSED_ARGUMENTS})
  target_include_directories(${target} PUBLIC ${view})
  target_link_libraries(${target} PUBLIC ${arg_USES})
endfunction()
