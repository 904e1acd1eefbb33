# package_check(CASE [LABEL]): one case of the script `check`. Those that compile a mesh are slow, and left to CI.
function(package_check case)
  add_test(NAME package_${case} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check ${case})
  set_tests_properties(package_${case} PROPERTIES TIMEOUT 600 LABELS "${ARGN}"
                       ENVIRONMENT "CXX=${CMAKE_CXX_COMPILER};CMAKE_GENERATOR=${CMAKE_GENERATOR}")
endfunction()

package_check(missing_dependencies)
package_check(components)
package_check(without_tests)
foreach(case IN ITEMS find_package add_subdirectory fetch_content pkg_config archive single_header compiled_installed
                      compiled_subdirectory compiled_single_header)
  package_check(${case} slow)
endforeach()

add_test(NAME package_generator COMMAND python3 ${CMAKE_CURRENT_SOURCE_DIR}/generator.py)
set_tests_properties(package_generator PROPERTIES TIMEOUT 120 ENVIRONMENT CXX=${CMAKE_CXX_COMPILER})

# CI builds and runs this with the newest GCC, Asio and Boost.
add_executable(tour EXCLUDE_FROM_ALL tour.cpp)
target_link_libraries(tour PRIVATE rankmesh_strict)

# Every header with every component that was found. CI takes its flags for checking the headers, and lints it.
file(GLOB_RECURSE includes CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/include/*.hpp)
file(GLOB_RECURSE bodies CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/include/*.ipp)
list(REMOVE_ITEM includes rankmesh/src.hpp)
list(APPEND includes ${bodies})
list(TRANSFORM includes REPLACE ".+" "#include <\\0>\n")
string(CONCAT includes ${includes})
file(CONFIGURE OUTPUT all_headers.cpp CONTENT "${includes}")
add_library(all_headers OBJECT EXCLUDE_FROM_ALL ${CMAKE_CURRENT_BINARY_DIR}/all_headers.cpp)
target_link_libraries(all_headers PRIVATE rankmesh_strict)
foreach(component IN LISTS rankmesh_components)
  target_link_libraries(all_headers PRIVATE $<TARGET_NAME_IF_EXISTS:rankmesh::${component}>)
endforeach()
