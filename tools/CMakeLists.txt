foreach(tool kgen-define kgen-opt kgen-run kgen-tune)
  add_executable(${tool} ${tool}/${tool}.cpp)
  target_link_libraries(${tool} PRIVATE KGen)
endforeach()
