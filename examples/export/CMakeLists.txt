# A project of its own, with a program for each way to use KGen from C. Each
# computes the operator of dense.json, and checks the result.
#
#   cmake -S examples/export -B /tmp/export -DCMAKE_PREFIX_PATH=WHERE_KGEN_IS_INSTALLED
#   cmake --build /tmp/export

cmake_minimum_required(VERSION 3.25)
project(KGenExamples C)

find_package(KGen 0.1 REQUIRED)
set(definition ${PROJECT_SOURCE_DIR}/dense.json)

add_executable(with-compiler with_compiler.c)
target_link_libraries(with-compiler PRIVATE KGen::Compiler)

find_package(CUDAToolkit)
if(NOT CUDAToolkit_FOUND)
  return()
endif()

set(KGEN_TARGET sm_90a CACHE STRING "The GPU to compile for: sm_90a or sm_80")

# emit(KIND OUTPUT file... [FLAGS flag...]) runs kgen-run when the definition changes.
function(emit kind)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "OUTPUT;FLAGS")
  list(GET arg_OUTPUT 0 first)
  add_custom_command(OUTPUT ${arg_OUTPUT} DEPENDS ${definition}
    COMMAND KGen::kgen-run ${definition} --target ${KGEN_TARGET} --emit ${kind} -o ${first} ${arg_FLAGS})
endfunction()

emit(program OUTPUT dense.kgen)
add_executable(with-runtime with_runtime.c dense.kgen)
target_link_libraries(with-runtime PRIVATE KGen::Runtime CUDA::cuda_driver)

emit(library OUTPUT dense.c dense.h)
add_executable(with-library with_library.c dense.c)
target_include_directories(with-library PRIVATE ${PROJECT_BINARY_DIR})
target_link_libraries(with-library PRIVATE CUDA::cuda_driver ${CMAKE_DL_LIBS})

set(CMAKE_CUDA_COMPILER ${CUDAToolkit_NVCC_EXECUTABLE})
set(CMAKE_CUDA_ARCHITECTURES 80)
enable_language(CUDA)

emit(cuda OUTPUT dense.cu)
emit(cuda OUTPUT dense_ring.cu FLAGS --ring --resident w)
foreach(kind cuda ring)
  add_executable(with-${kind} with_${kind}.cu)
  target_include_directories(with-${kind} PRIVATE ${PROJECT_BINARY_DIR})
endforeach()
set_source_files_properties(with_cuda.cu PROPERTIES OBJECT_DEPENDS ${PROJECT_BINARY_DIR}/dense.cu)
set_source_files_properties(with_ring.cu PROPERTIES OBJECT_DEPENDS ${PROJECT_BINARY_DIR}/dense_ring.cu)
