# SPDX-License-Identifier: MIT
# host(TIER NAME COMMAND [PROPERTY VALUE]...) runs COMMAND in the checkout, under the judge.
function(host tier name command)
  separate_arguments(words UNIX_COMMAND "${command}")
  add_test(NAME ${name} COMMAND tests/support/judge ${words} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_tests_properties(${name} PROPERTIES LABELS ${tier} TIMEOUT 3600 ${ARGN})
endfunction()

# lab(TIER NAME COMMAND OPTIONS...) runs COMMAND in one guest for each string of lab options.
function(lab tier name command)
  foreach(options IN LISTS ARGN)
    host(${tier} "${name} ${options}" "tools/lab/run ${options} -- sh -c 'set -f && ${command} 2>&1'")
  endforeach()
endfunction()
