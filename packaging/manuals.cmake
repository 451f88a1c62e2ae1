# The man pages are made from docs/, so that there is one text.

# hwtap_manual(NAME SECTION SUMMARY SYNOPSIS PAGE [FROM heading] [UP_TO heading])
function(hwtap_manual name section summary synopsis page)
  cmake_parse_arguments(PARSE_ARGV 5 arg "" "FROM;UP_TO" "")
  set(source ${PROJECT_SOURCE_DIR}/docs/${page})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${source})
  file(READ ${source} text)
  if(arg_FROM)
    string(REGEX REPLACE "^.*\n## ${arg_FROM}\n" "" text "${text}")
  else()
    string(REGEX REPLACE "^# [A-Za-z ]*\n" "" text "${text}")
  endif()
  if(arg_UP_TO)
    string(REGEX REPLACE "\n## ${arg_UP_TO}\n.*\n## " "\n## " text "${text}")
  endif()
  string(REGEX REPLACE "\\[([^][]+)\\]\\([^)]+\\)" "\\1" text "${text}")
  # These tables are too wide for a terminal, so each row becomes a term and its definition.
  string(REGEX REPLACE "\n\\|[^\n]*\n\\|---[^\n]*" "" text "${text}")
  string(REPLACE "\\|" "<bar>" text "${text}")
  string(REGEX REPLACE "\n\\| ([^|\n]*)\\| ([^|\n]+) \\| ([^|\n]+) \\|" "\n| \\1| (\\2) \\3 |" text "${text}")
  string(REGEX REPLACE "\n\\| ([^|\n]*)[| ]+([^|\n]*)[| ]+" "\n\n\\1\n: \\2" text "${text}")
  string(REPLACE "<bar>" "|" text "${text}")
  set(made ${CMAKE_CURRENT_BINARY_DIR}/${name}.${section})
  file(WRITE ${made}.md "# NAME\n\n${name} - ${summary}\n\n# SYNOPSIS\n\n`${synopsis}`\n\n# DESCRIPTION\n${text}\n"
       "# SEE ALSO\n\nhwtap(1), hwtapd(8), hwtap.toml(5), libhwtap(3), and the manual in share/doc/hwtap.\n")
  execute_process(COMMAND ${LOWDOWN} -s -Tman --out-no-smarty -M title=${name} -M section=${section}
                          -M "source=hwtap ${PROJECT_VERSION}" -o ${made} ${made}.md COMMAND_ERROR_IS_FATAL ANY)
  file(ARCHIVE_CREATE OUTPUT ${made}.gz PATHS ${made} FORMAT raw COMPRESSION GZip COMPRESSION_LEVEL 9)
  install(FILES ${made}.gz DESTINATION ${CMAKE_INSTALL_MANDIR}/man${section})
endfunction()

hwtap_manual(hwtap 1 "show, record and explain a node's hardware counters" "hwtap COMMAND [OPTION...]"
             commands.md FROM hwtap UP_TO hwtapd)
hwtap_manual(hwtapd 8 "sample a node's hardware counters into shared memory" "hwtapd [OPTION...]"
             commands.md FROM hwtapd)
hwtap_manual(hwtap.toml 5 "the configuration of hwtapd" "/etc/hwtap/hwtap.toml" configuration.md)
hwtap_manual(libhwtap 3 "read hardware counters with no system call" "cc app.c $(pkg-config --cflags --libs hwtap)"
             library.md)
