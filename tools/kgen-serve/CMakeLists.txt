# The page is a module that kgen-serve loads, so that nothing else needs cpp-httplib.
find_package(PkgConfig QUIET)
if(PkgConfig_FOUND)
  pkg_check_modules(httplib QUIET IMPORTED_TARGET cpp-httplib)
endif()
if(NOT httplib_FOUND)
  message(WARNING "pkg-config finds no cpp-httplib, so kgen-serve will offer only --mcp")
  return()
endif()

file(GLOB assets CONFIGURE_DEPENDS page/*)
foreach(asset ${assets})
  cmake_path(GET asset FILENAME name)
  string(MAKE_C_IDENTIFIER ${name} array)
  string(APPEND arrays "constexpr unsigned char ${array}[] = {\n#embed \"page/${name}\"\n};\n")
  string(APPEND entries "    {\"${name}\", toText(${array})},\n")
endforeach()
file(CONFIGURE OUTPUT Assets.inc CONTENT "${arrays}const Asset assets[] = {\n${entries}};\n")

add_library(KGenPage MODULE Assets.cpp Listener.cpp)
target_compile_options(KGenPage PRIVATE --embed-dir=${CMAKE_CURRENT_SOURCE_DIR})
target_include_directories(KGenPage PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(KGenPage PRIVATE PkgConfig::httplib)
target_link_options(KGenPage PRIVATE
  LINKER:-z,defs,--version-script=${PROJECT_SOURCE_DIR}/cmake/exports.map)
add_dependencies(kgen-serve KGenPage)

# Each release of cpp-httplib has an ABI of its own, so an installation brings the one that it needs.
file(REAL_PATH ${httplib_LINK_LIBRARIES} library)
string(REGEX MATCH "^[0-9]+\\.[0-9]+" abi ${httplib_VERSION})
set_target_properties(KGenPage PROPERTIES INSTALL_RPATH $ORIGIN/kgen BUILD_WITH_INSTALL_RPATH ON)
install(TARGETS KGenPage LIBRARY DESTINATION lib)
install(FILES ${library} DESTINATION lib/kgen RENAME libcpp-httplib.so.${abi})
