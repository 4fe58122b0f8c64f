# SPDX-License-Identifier: MIT
find_package(Python 3.9 COMPONENTS Interpreter Development.Module)
find_path(PYBIND11_INCLUDE pybind11/pybind11.h)
if(NOT Python_FOUND OR NOT PYBIND11_INCLUDE)
  if(GPUP2P_PYTHON)
    message(FATAL_ERROR "The Python package needs the headers of Python 3.9 or later, and pybind11")
  endif()
  return()
endif()
set(GPUP2P_PYTHON_DESTINATION lib/python3/dist-packages CACHE STRING
    "Where the Python package is installed, relative to the prefix")

# build/python holds a complete package, for PYTHONPATH.
set(package ${PROJECT_BINARY_DIR}/python/gpup2p)
file(GLOB files CONFIGURE_DEPENDS gpup2p/*.py gpup2p/*.pyi gpup2p/py.typed)
file(MAKE_DIRECTORY ${package})
foreach(path IN LISTS files)
  configure_file(${path} ${package}/ COPYONLY)
endforeach()

file(GLOB sources CONFIGURE_DEPENDS src/*.cpp)
Python_add_library(gpup2p_python MODULE WITH_SOABI ${sources})
target_include_directories(gpup2p_python SYSTEM PRIVATE ${PYBIND11_INCLUDE})
target_link_libraries(gpup2p_python PRIVATE gpup2p::p2p)
set_target_properties(gpup2p_python PROPERTIES OUTPUT_NAME _native
                      LIBRARY_OUTPUT_DIRECTORY ${package})

if(NOT GPUP2P_PYTHON) # it was built only for the tests
  return()
endif()
set(destination DESTINATION ${GPUP2P_PYTHON_DESTINATION}/gpup2p COMPONENT python)
install(TARGETS gpup2p_python ${destination})
install(FILES ${files} ${destination})
if(GPUP2P_WHEEL) # a wheel brings its own libp2p
  # A conda environment's lib folder has a newer libstdc++, which a later import may need.
  set_target_properties(gpup2p_python PROPERTIES INSTALL_RPATH "$ORIGIN;$ORIGIN/../../..")
  install(FILES $<TARGET_FILE:p2p> RENAME $<TARGET_SONAME_FILE_NAME:p2p> ${destination})
endif()
