# SPDX-License-Identifier: MIT
# host(SHARD NAME COMMAND [NAME COMMAND]...) adds suites that run on this machine.
function(host shard name command)
  if(NOT shard IN_LIST shards)
    message(FATAL_ERROR "The suite ${name} names no shard")
  endif()
  separate_arguments(words UNIX_COMMAND "${command}")
  add_test(NAME ${name} COMMAND tests/support/keep ${name} ${words} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_tests_properties(${name} PROPERTIES LABELS ${shard} TIMEOUT 3600)
  if(ARGN)
    host(${shard} ${ARGN})
  endif()
endfunction()

# lab(NAME COMMAND SHARD OPTIONS... [SHARD OPTIONS...]...) adds a suite for each OPTIONS, which boots
# a guest with them.
function(lab name command shard)
  foreach(options IN LISTS ARGN)
    if(options MATCHES "^--")
      host(${shard} "${name} ${options}" "tools/lab/run ${options} -- sh -fc '${command} 2>&1'")
    else()
      set(shard ${options})
    endif()
  endforeach()
endfunction()
