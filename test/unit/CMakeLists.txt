find_package(GTest REQUIRED)

# Compiled as a library, and so with the flags of the precompiled header.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_library(KGenTestObjects OBJECT ${sources})
target_include_directories(KGenTestObjects PRIVATE ${PROJECT_SOURCE_DIR}/lib)
target_precompile_headers(KGenTestObjects REUSE_FROM KGenObjects)
add_dependencies(KGenTestObjects KGenGenerated)

# One executable, since each link of LLVM takes seconds. It links the objects,
# because libKGen hides everything but its C API.
add_executable(kgen-unit-tests)
target_link_libraries(kgen-unit-tests PRIVATE
  KGenTestObjects KGenObjects GTest::gtest_main ${KGEN_UPSTREAM_LIBRARIES})
set_target_properties(KGenTestObjects PROPERTIES UNITY_BUILD OFF)
set_target_properties(kgen-unit-tests PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test)
