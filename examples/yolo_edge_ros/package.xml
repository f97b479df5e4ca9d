<?xml version="1.0"?>
<package format="3">
  <name>yolo_edge_ros</name>
  <version>0.1.0</version>
  <description>A yolo-edge detector as a node: images in, Detection2DArray out.</description>
  <maintainer email="maintainers@example.com">yolo-edge</maintainer>
  <license>MIT</license>
  <exec_depend>launch_ros</exec_depend>
  <exec_depend>launch_xml</exec_depend>
  <exec_depend>rclpy</exec_depend>
  <exec_depend>sensor_msgs</exec_depend>
  <exec_depend>vision_msgs</exec_depend>
  <export><build_type>ament_python</build_type></export>
</package>
