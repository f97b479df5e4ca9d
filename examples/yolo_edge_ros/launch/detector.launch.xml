<launch>
  <arg name="model" description="An engine from yolo-edge build"/>
  <arg name="image" default="/image_raw"/>
  <arg name="conf" default="-1.0" description="-1.0 is the threshold stored with the engine"/>
  <arg name="iou" default="0.4"/>
  <arg name="reliability" default="auto" description="auto, reliable or best_effort"/>
  <node pkg="yolo_edge_ros" exec="detector" output="screen">
    <param name="model" value="$(var model)"/>
    <param name="conf" value="$(var conf)"/>
    <param name="iou" value="$(var iou)"/>
    <param name="reliability" value="$(var reliability)"/>
    <remap from="image" to="$(var image)"/>
  </node>
</launch>
