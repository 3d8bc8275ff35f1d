cmake_minimum_required(VERSION 3.20)
project(acoustic_regions)

find_package(Python3 REQUIRED COMPONENTS Interpreter)
find_package(ament_cmake REQUIRED)
find_package(ament_cmake_python REQUIRED)
find_package(builtin_interfaces REQUIRED)
find_package(rosidl_default_generators REQUIRED)
find_package(std_msgs REQUIRED)

file(GLOB interfaces RELATIVE ${PROJECT_SOURCE_DIR} CONFIGURE_DEPENDS msg/*.msg srv/*.srv)
rosidl_generate_interfaces(${PROJECT_NAME} ${interfaces} DEPENDENCIES builtin_interfaces std_msgs)

function(install_executable name module arguments destination)
  # --symlink-install links to the configured file, so that file must itself be executable.
  configure_file(resource/executable.in executables/${name} @ONLY FILE_PERMISSIONS
    OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
  install(PROGRAMS ${PROJECT_BINARY_DIR}/executables/${name} DESTINATION ${destination})
endfunction()

file(GLOB node_modules CONFIGURE_DEPENDS ${PROJECT_NAME}/ros/nodes/[a-z]*.py)
foreach(node_module ${node_modules})
  get_filename_component(node ${node_module} NAME_WE)
  install_executable(${node} ros "\"${node}\"" lib/${PROJECT_NAME})
endforeach()
install_executable(acoustic-regions cli "" bin)

if(BUILD_TESTING)
  find_package(ament_cmake_pytest QUIET)
  if(ament_cmake_pytest_FOUND)
    ament_add_pytest_test(pytest test TIMEOUT 3600 WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  endif()
endif()

ament_export_dependencies(rosidl_default_runtime)
ament_package()

# rosidl has claimed the Python package, which rules out ament_python_install_package. From
# ament_cmake 2.8.7, ament_package() installs rosidl's empty __init__.py, so ours must follow it.
# --symlink-install matches the patterns against files only.
set(exclude_caches PATTERN __pycache__ EXCLUDE PATTERN *.pyc EXCLUDE PATTERN *.nb? EXCLUDE)
install(DIRECTORY ${PROJECT_NAME}/ DESTINATION ${PYTHON_INSTALL_DIR}/${PROJECT_NAME}
  ${exclude_caches} PATTERN data/msg EXCLUDE)
# In the source, data/msg is a link to msg, so that bags can be read without ROS.
install(DIRECTORY msg DESTINATION ${PYTHON_INSTALL_DIR}/${PROJECT_NAME}/data)
install(DIRECTORY config launch DESTINATION share/${PROJECT_NAME} ${exclude_caches})
