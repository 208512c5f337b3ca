# The runtime knows no MLIR, so that a deployed kernel needs no compiler.
file(GLOB_RECURSE runtime_sources CONFIGURE_DEPENDS Runtime/*.cpp)
add_library(KGenRuntimeObjects OBJECT ${runtime_sources})

file(GLOB_RECURSE compiler_sources CONFIGURE_DEPENDS *.cpp)
list(REMOVE_ITEM compiler_sources ${runtime_sources})
add_library(KGenObjects OBJECT ${compiler_sources})
add_dependencies(KGenObjects KGenGenerated)
target_link_libraries(KGenObjects PUBLIC nlohmann_json::nlohmann_json -l:libsqlite3.a)
target_sources(KGenObjects INTERFACE $<TARGET_OBJECTS:KGenRuntimeObjects>)
target_precompile_headers(KGenObjects PRIVATE Precompiled.h)

# With CMAKE_UNITY_BUILD, each folder is one translation unit, which halves a cold build.
set_target_properties(KGenObjects KGenRuntimeObjects PROPERTIES UNITY_BUILD_MODE GROUP)
foreach(source IN LISTS compiler_sources runtime_sources)
  cmake_path(RELATIVE_PATH source OUTPUT_VARIABLE folder)
  cmake_path(GET folder PARENT_PATH folder)
  # LLVM and MLIR each have a Value and a Type, so the files that use either go apart.
  file(STRINGS ${source} namespaces REGEX "^using namespace (llvm|mlir);")
  string(REGEX MATCHALL "llvm|mlir" namespaces "${namespaces}")
  string(MAKE_C_IDENTIFIER "${folder}_${namespaces}" group)
  set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
endforeach()

kgen_add_library(KGen KGenObjects)
kgen_add_library(KGenRuntime KGenRuntimeObjects)

# The examples are built in, as the library of kgen-define.
file(GLOB examples CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/examples/*.json)
list(TRANSFORM examples REPLACE ".+" "#embed \"\\0\" suffix(, 0,)\n")
string(JOIN "" examples ${examples})
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/include/KGen/Define/Examples.inc CONTENT "@examples@" @ONLY)
