# Built only by scripts/fuzz. A fuzzer instruments the files that it is about,
# and takes the rest of KGen from an archive, as it is.
add_library(KGenArchive STATIC $<TARGET_OBJECTS:KGenObjects> $<TARGET_OBJECTS:KGenRuntimeObjects>)

function(kgen_add_fuzzer name main)
  list(TRANSFORM ARGN PREPEND ${PROJECT_SOURCE_DIR}/lib/)
  file(GLOB instrumented CONFIGURE_DEPENDS ${ARGN})
  set(flags -fsanitize=fuzzer,address,undefined -fno-sanitize=vptr -fno-sanitize-recover=all)
  add_executable(${name} ${main} ${instrumented})
  add_dependencies(${name} KGenGenerated)
  target_compile_options(${name} PRIVATE ${flags} -gline-tables-only)
  # An archive's member may hold a whole folder. The instrumented files come first, and win.
  target_link_options(${name} PRIVATE ${flags} LINKER:--allow-multiple-definition)
  target_link_libraries(${name} PRIVATE
    KGenArchive nlohmann_json::nlohmann_json ${KGEN_UPSTREAM_LIBRARIES})
  set_target_properties(${name} PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/fuzz EXPORT_COMPILE_COMMANDS OFF UNITY_BUILD OFF)
endfunction()

kgen_add_fuzzer(fuzz-definition DefinitionFuzzer.cpp Frontend/*.cpp
  Dialect/KGen/Transforms/SizeTable.cpp Dialect/KGen/Transforms/StrayReads.cpp)
kgen_add_fuzzer(fuzz-safetensors SafetensorsFuzzer.cpp Runtime/Safetensors.cpp Runtime/Plan.cpp)
