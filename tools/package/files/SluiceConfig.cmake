#   find_package(Sluice @SERIES@ REQUIRED)
#   target_link_libraries(app PRIVATE Sluice::sluice)

if(TARGET Sluice::sluice)
  return()
endif()

get_filename_component(_sluice_prefix "${CMAKE_CURRENT_LIST_DIR}" REALPATH)
get_filename_component(_sluice_prefix "${_sluice_prefix}/../../.." ABSOLUTE)
file(GLOB _sluice_abseil "${_sluice_prefix}/lib/sluice/abseil/libabsl_*")

add_library(Sluice::sluice SHARED IMPORTED)
set_target_properties(Sluice::sluice PROPERTIES
  IMPORTED_LOCATION "${_sluice_prefix}/lib/libsluice.so.@SERIES@"
  IMPORTED_SONAME "libsluice.so.@SERIES@"
  INTERFACE_COMPILE_FEATURES cxx_std_20
  INTERFACE_INCLUDE_DIRECTORIES "${_sluice_prefix}/include;${_sluice_prefix}/include/sluice/abseil"
  INTERFACE_LINK_LIBRARIES "${_sluice_abseil}")

unset(_sluice_abseil)
unset(_sluice_prefix)
