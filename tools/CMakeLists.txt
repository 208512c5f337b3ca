foreach(tool kgen-opt)
  add_executable(${tool} ${tool}/${tool}.cpp)
  target_link_libraries(${tool} PRIVATE KGen)
endforeach()
