# Installs the headers, the CMake package and the pkg-config file. None holds a path of the machine that made it.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(package_dir ${CMAKE_INSTALL_DATADIR}/cmake/rankmesh)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/ DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(FILES ${PROJECT_SOURCE_DIR}/LICENSE DESTINATION ${CMAKE_INSTALL_DATADIR}/doc/rankmesh)
install(TARGETS rankmesh EXPORT rankmesh-targets INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(EXPORT rankmesh-targets NAMESPACE rankmesh:: DESTINATION ${package_dir})

# Before 1.0, a new minor version may change the interface.
write_basic_package_version_file(${PROJECT_BINARY_DIR}/rankmesh-config-version.cmake
                                 COMPATIBILITY SameMinorVersion ARCH_INDEPENDENT)
install(FILES ${CMAKE_CURRENT_LIST_DIR}/compiled.cmake ${CMAKE_CURRENT_LIST_DIR}/dependencies.cmake
              ${CMAKE_CURRENT_LIST_DIR}/rankmesh-config.cmake ${CMAKE_CURRENT_LIST_DIR}/table.cmake
              ${PROJECT_BINARY_DIR}/rankmesh-config-version.cmake
        DESTINATION ${package_dir})

# The pkg-config file finds the prefix from its own place, so that the tree can be moved.
cmake_path(RELATIVE_PATH CMAKE_INSTALL_PREFIX BASE_DIRECTORY ${CMAKE_INSTALL_FULL_DATADIR}/pkgconfig
           OUTPUT_VARIABLE up_to_prefix)
set(pc_prefix "\${pcfiledir}/${up_to_prefix}")
cmake_path(APPEND pc_includedir "\${prefix}" ${CMAKE_INSTALL_INCLUDEDIR})
configure_file(${CMAKE_CURRENT_LIST_DIR}/rankmesh.pc.in ${PROJECT_BINARY_DIR}/rankmesh.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/rankmesh.pc DESTINATION ${CMAKE_INSTALL_DATADIR}/pkgconfig)

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR TGZ)
  set(CPACK_PACKAGE_FILE_NAME rankmesh-${PROJECT_VERSION})
  set(CPACK_RESOURCE_FILE_LICENSE ${PROJECT_SOURCE_DIR}/LICENSE)
  set(CPACK_SOURCE_GENERATOR TGZ)
  set(CPACK_SOURCE_IGNORE_FILES "/\\\\.git(/|$)" "/\\\\.cache/" "^${PROJECT_SOURCE_DIR}/build[^/]*/")
  include(CPack)
endif()
