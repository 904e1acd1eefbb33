# Finds what table.cmake lists. Installed with the package, so that a consumer searches its own machine the same way.

# rankmesh_dependency(NAME <how to find it> [DEBIAN PACKAGE] CONDA PACKAGE [VCPKG PACKAGE]), found by either
#   HEADER FILE [FOLDERS SUFFIX...] [LIBRARIES NAME...]  find_path and find_library, or
#   PACKAGE <find_package's arguments> TARGETS NAME...
# FOLDERS are further places for the header, under each prefix.
# With LINK_ITS_FOLDER, the linker also searches the folder of the first target. A library from conda needs the newer
# libstdc++ that lies beside it.
macro(rankmesh_dependency name)
  cmake_parse_arguments(rankmesh_dependency_${name}
                        "LINK_ITS_FOLDER" "HEADER;DEBIAN;CONDA;VCPKG" "FOLDERS;LIBRARIES;PACKAGE;TARGETS" ${ARGN})
endmacro()

# rankmesh_component(NAME HEADERS FILE... NEEDS DEPENDENCY...): the target rankmesh::NAME, and the part of the single
# header behind RANKMESH_WITH_<NAME>. The headers are relative to include/rankmesh.
macro(rankmesh_component name)
  cmake_parse_arguments(rankmesh_component_${name} "" "" "HEADERS;NEEDS" ${ARGN})
  list(APPEND rankmesh_components ${name})
endmacro()

set(rankmesh_components "")
include(${CMAKE_CURRENT_LIST_DIR}/table.cmake)

# Makes the target rankmesh_dependency::NAME, or sets `lacking` to what was not found.
function(rankmesh_find_dependency name lacking)
  set(${lacking} "" PARENT_SCOPE)
  set(row rankmesh_dependency_${name})
  if(TARGET rankmesh_dependency::${name})
    return()
  elseif(NOT ${row}_CONDA)
    message(FATAL_ERROR "rankmesh's table.cmake has no dependency called ${name}")
  endif()

  string(TOUPPER RANKMESH_${name} prefix)
  set(includes "")
  set(libraries ${${row}_TARGETS})
  if(${row}_PACKAGE)
    list(GET ${row}_PACKAGE 0 package)
    find_package(${${row}_PACKAGE} QUIET)
    if(NOT ${package}_FOUND)
      set(${lacking} "the CMake package ${package}" PARENT_SCOPE)
      return()
    endif()
  else()
    find_path(${prefix}_INCLUDE_DIR ${${row}_HEADER} PATH_SUFFIXES ${${row}_FOLDERS}
              DOC "The folder that holds ${${row}_HEADER}")
    mark_as_advanced(${prefix}_INCLUDE_DIR)
    set(includes "${${prefix}_INCLUDE_DIR}")
    if(NOT EXISTS "${includes}/${${row}_HEADER}")
      set(${lacking} "<${${row}_HEADER}> (${prefix}_INCLUDE_DIR)" PARENT_SCOPE)
      return()
    endif()
  endif()
  foreach(library IN LISTS ${row}_LIBRARIES)
    string(TOUPPER ${prefix}_${library}_LIBRARY variable)
    find_library(${variable} ${library})
    mark_as_advanced(${variable})
    if(NOT ${variable})
      set(${lacking} "lib${library} (${variable})" PARENT_SCOPE)
      return()
    endif()
    list(APPEND libraries "${${variable}}")
  endforeach()

  add_library(rankmesh_dependency::${name} INTERFACE IMPORTED)
  target_include_directories(rankmesh_dependency::${name} INTERFACE ${includes})
  target_link_libraries(rankmesh_dependency::${name} INTERFACE ${libraries})
  if(${row}_LINK_ITS_FOLDER)
    list(GET libraries 0 first)
    get_target_property(file ${first} LOCATION)
    cmake_path(GET file PARENT_PATH folder)
    target_link_directories(rankmesh_dependency::${name} INTERFACE "${folder}")
  endif()
endfunction()

# rankmesh_find(REPORT DEPENDENCY...): sets REPORT to a line for each one that is missing, with the packages to install.
function(rankmesh_find report)
  set(lines "")
  foreach(name IN LISTS ARGN)
    rankmesh_find_dependency(${name} lacking)
    if(lacking)
      set(row rankmesh_dependency_${name})
      string(APPEND lines "\n  ${lacking}: install ")
      if(${row}_DEBIAN)
        string(APPEND lines "${${row}_DEBIAN} (Debian), ")
      endif()
      string(APPEND lines "${${row}_CONDA} (conda-forge)")
      if(${row}_VCPKG)
        string(APPEND lines " or ${${row}_VCPKG} (vcpkg)")
      endif()
    endif()
  endforeach()
  set(${report} "${lines}" PARENT_SCOPE)
endfunction()

# rankmesh_require(WHAT DEPENDENCY...): stops unless all are found.
function(rankmesh_require what)
  rankmesh_find(missing ${ARGN})
  if(missing)
    message(FATAL_ERROR "${what} needs what was not found:${missing}")
  endif()
endfunction()

# rankmesh_optional(FOUND WHAT DEPENDENCY...): sets FOUND, and says so if WHAT is skipped.
function(rankmesh_optional found what)
  if(RANKMESH_REQUIRE_ALL)
    rankmesh_require("With RANKMESH_REQUIRE_ALL, ${what}" ${ARGN})
  endif()
  rankmesh_find(missing ${ARGN})
  if(missing)
    message(STATUS "Skipping ${what}, which needs:${missing}")
    set(${found} FALSE PARENT_SCOPE)
  else()
    set(${found} TRUE PARENT_SCOPE)
  endif()
endfunction()

# rankmesh_link_dependencies(TARGET DEPENDENCY...), for an interface target and dependencies that were found.
function(rankmesh_link_dependencies target)
  list(TRANSFORM ARGN PREPEND rankmesh_dependency:: OUTPUT_VARIABLE dependencies)
  target_link_libraries(${target} INTERFACE ${dependencies})
endfunction()

# rankmesh_add_component(NAME [GLOBAL]): makes rankmesh::NAME, once its dependencies are found.
function(rankmesh_add_component name)
  string(TOUPPER RANKMESH_WITH_${name} switch)
  add_library(rankmesh::${name} INTERFACE IMPORTED ${ARGN})
  target_compile_definitions(rankmesh::${name} INTERFACE ${switch})
  target_link_libraries(rankmesh::${name} INTERFACE rankmesh::rankmesh)
  rankmesh_link_dependencies(rankmesh::${name} ${rankmesh_component_${name}_NEEDS})
endfunction()
