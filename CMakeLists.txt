cmake_minimum_required(VERSION 3.20)
project(contend LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
add_compile_options(-Wall -Wextra)
include_directories(cpp)

set(PYBIND11_FINDPYTHON ON)
find_package(pybind11 CONFIG REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS cpp/*/*.cpp)
list(FILTER sources EXCLUDE REGEX "kernels/kernels.cpp$")
pybind11_add_module(_core ${sources})

# The one kernel source, compiled for one instruction set. It exports a single table of functions.
function(add_kernels name lanes)
  add_library(${name} OBJECT cpp/kernels/kernels.cpp)
  target_compile_definitions(
    ${name} PRIVATE CONTEND_LANES=${lanes} CONTEND_NAME="${name}" CONTEND_TABLE=${name}_kernels)
  target_compile_options(${name} PRIVATE -ffp-contract=fast ${ARGN})
  target_link_libraries(_core PRIVATE ${name})
endfunction()

option(CONTEND_SCALAR "Also build the kernels without vectors, for bench/speed.py to compare" OFF)
if(CONTEND_SCALAR)
  add_kernels(scalar 1 -fno-tree-vectorize)
  target_compile_definitions(_core PRIVATE CONTEND_SCALAR)
endif()
add_kernels(baseline 4)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  add_kernels(avx2 8 -march=x86-64-v3)
  add_kernels(avx512 16 -march=x86-64-v4)
  target_compile_definitions(_core PRIVATE CONTEND_X86)
endif()

install(TARGETS _core DESTINATION contend)
