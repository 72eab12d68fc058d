# What `cmake --install` gives C++ users. The wheel has its own layout, in python/CMakeLists.txt.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

target_include_directories(scull INTERFACE $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_target_properties(scull_cli PROPERTIES INSTALL_RPATH $ORIGIN/${bin_to_lib})
set_target_properties(scull scull_cli PROPERTIES INSTALL_RPATH_USE_LINK_PATH ${SCULL_KEEPS_LINK_PATHS})

install(TARGETS scull EXPORT scull)
install(TARGETS scull_cli)
install(DIRECTORY python/scull/_hook DESTINATION ${CMAKE_INSTALL_DATADIR}/scull PATTERN __pycache__ EXCLUDE)
install(DIRECTORY api/include/scull TYPE INCLUDE)
install(TARGETS ${SCULL_PLUGINS} DESTINATION ${CMAKE_INSTALL_LIBDIR})

# The library's own dependencies are all private, so the exported target is the whole package file.
set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/scull)
install(EXPORT scull NAMESPACE scull:: FILE scullConfig.cmake DESTINATION ${package_dir})
write_basic_package_version_file(scullConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/scullConfigVersion.cmake DESTINATION ${package_dir})

file(RELATIVE_PATH pkgconfig_to_prefix ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_PREFIX})
configure_file(${CMAKE_CURRENT_LIST_DIR}/scull.pc.in scull.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/scull.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
