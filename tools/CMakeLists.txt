foreach(tool ${KGEN_TOOLS})
  add_executable(${tool} ${tool}/${tool}.cpp)
  target_link_libraries(${tool} PRIVATE KGen)
endforeach()
add_subdirectory(kgen-serve)

# No tool needs it, but an installation does.
add_custom_target(runtime ALL DEPENDS KGenRuntime)
