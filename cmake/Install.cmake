# What `cmake --install` puts in a prefix, and `find_package(KGen)` finds there.

include(CMakePackageConfigHelpers)

foreach(library KGen KGenRuntime)
  target_include_directories(${library} INTERFACE $<INSTALL_INTERFACE:include>)
endforeach()
set_target_properties(KGen PROPERTIES EXPORT_NAME Compiler)
set_target_properties(KGenRuntime PROPERTIES EXPORT_NAME Runtime)
set_target_properties(${KGEN_TOOLS} PROPERTIES INSTALL_RPATH $ORIGIN/../lib)

install(TARGETS KGen KGenRuntime ${KGEN_TOOLS} EXPORT KGen
        RUNTIME DESTINATION bin LIBRARY DESTINATION lib)
install(DIRECTORY include/KGen/CAPI DESTINATION include/KGen)
install(EXPORT KGen NAMESPACE KGen:: FILE KGenConfig.cmake DESTINATION lib/cmake/KGen)
write_basic_package_version_file(KGenConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${PROJECT_BINARY_DIR}/KGenConfigVersion.cmake DESTINATION lib/cmake/KGen)
