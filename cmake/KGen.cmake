# Compiler settings and helpers that every KGen target shares.

list(APPEND CMAKE_MODULE_PATH ${MLIR_CMAKE_DIR} ${LLVM_CMAKE_DIR})
include(TableGen)
include(AddLLVM)
include(AddMLIR)

include_directories(SYSTEM ${LLVM_INCLUDE_DIRS} ${PROJECT_BINARY_DIR}/include)
include_directories(${PROJECT_SOURCE_DIR}/include)
add_compile_options(-Wall -fno-exceptions -ffunction-sections -fdata-sections
                    -fvisibility-inlines-hidden "SHELL:-Xclang -fno-pch-timestamp")
# The build ID is part of the key of each cached program.
add_link_options(-fuse-ld=lld LINKER:--gc-sections,--as-needed,--build-id)

# Debian's imported targets pull in libLLVM.so, which clashes with the copies
# in PyTorch and Triton, so name the archives themselves.
file(GLOB KGEN_UPSTREAM_LIBRARIES ${LLVM_LIBRARY_DIR}/libMLIR*.a ${LLVM_LIBRARY_DIR}/libLLVM*.a)
list(FILTER KGEN_UPSTREAM_LIBRARIES EXCLUDE REGEX "Test|CAPI|TableGen|Tblgen|MlirOptMain")
list(APPEND KGEN_UPSTREAM_LIBRARIES -l:libz.so.1 -l:libzstd.so.1)

add_custom_target(KGenGenerated)

# kgen_tablegen(path/Name.td SUFFIX "FLAGS" ...) makes path/NameSUFFIX for each pair.
function(kgen_tablegen source)
  set(LLVM_TARGET_DEFINITIONS ${source})
  cmake_path(REMOVE_EXTENSION source OUTPUT_VARIABLE stem)
  cmake_path(GET source PARENT_PATH folder)
  file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/${folder})
  while(ARGN)
    list(POP_FRONT ARGN suffix flags)
    separate_arguments(flags)
    mlir_tablegen(${stem}${suffix} ${flags})
  endwhile()
  string(MAKE_C_IDENTIFIER ${stem} target)
  add_custom_target(${target} DEPENDS ${TABLEGEN_OUTPUT})
  add_dependencies(KGenGenerated ${target})
endfunction()

# A shared library that exports its C API and hides the rest, LLVM included.
function(kgen_add_library name)
  add_library(${name} SHARED)
  target_link_libraries(${name} PRIVATE ${ARGN} ${KGEN_UPSTREAM_LIBRARIES})
  target_link_options(${name} PRIVATE
    LINKER:-z,defs,--version-script=${PROJECT_SOURCE_DIR}/cmake/exports.map)
endfunction()
