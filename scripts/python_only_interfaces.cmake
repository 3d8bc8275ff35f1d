# Given as CMAKE_PROJECT_INCLUDE with the ROS wheels, where no C++ node can use the messages.
# Skipping the C++ generators shortens each message package's build.
find_package(ament_cmake REQUIRED)
find_package(rosidl_default_generators REQUIRED)
list(FILTER AMENT_EXTENSIONS_rosidl_generate_idl_interfaces EXCLUDE REGEX "_cpp:")
