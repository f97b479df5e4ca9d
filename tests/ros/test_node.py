"""The example node, over a stand-in for rclpy that keeps its rules for parameters."""

import runpy
import sys
from collections import defaultdict
from types import SimpleNamespace
from unittest.mock import MagicMock

import pytest

from benchmarks.gpu_check.cases import DEMO_EXPORT
from tests.paths import ROOT
from tests.ros.messages import image_message, typestore
from yolo_edge.media.scenes import make_scene

STORE = typestore()
IMAGE = image_message(STORE, make_scene(228, 400, 300).frame, "bgr8")


class Node(MagicMock):
    def _get_child_mock(self, **options):
        return MagicMock(**options)

    def declare_parameter(self, name, default, rules):
        value = self.overrides.get(name, default)
        self.declared[name] = rules
        assert rules.dynamic_typing or type(value) is type(default)
        return SimpleNamespace(value=value)

    def set(self, **values):
        (callback,) = self.add_on_set_parameters_callback.call_args.args
        changes = [SimpleNamespace(name=name, value=value) for name, value in values.items()]
        return not any(self.declared[x].read_only for x in values) and callback(changes).successful

    def create_publisher(self, _, topic, __):
        return self.topics[topic]

    def hear(self, image=IMAGE):
        self.create_subscription.call_args.args[2](image)

    def published(self, topic):
        return [call.args[0] for call in self.topics[topic].publish.call_args_list]

    def policy(self):
        return self.create_subscription.call_args.args[3].reliability


@pytest.fixture
def run(monkeypatch):
    rclpy, node = MagicMock(), Node()
    rclpy.ExternalShutdownException = RuntimeError
    rclpy.SetParametersResult = rclpy.ParameterDescriptor = rclpy.QoSProfile = SimpleNamespace
    rclpy.ReliabilityPolicy = SimpleNamespace(RELIABLE="reliable", BEST_EFFORT="best_effort")
    for name in ("rclpy", "rclpy.executors", "rclpy.qos", "rcl_interfaces.msg"):
        monkeypatch.setitem(sys.modules, name, rclpy)
    for package in ("sensor_msgs", "geometry_msgs", "vision_msgs"):
        kinds = {k.split("/")[2]: v for k, v in STORE.types.items() if k.startswith(package)}
        monkeypatch.setitem(sys.modules, f"{package}.msg", SimpleNamespace(**kinds))

    def run_node(spin, **overrides):
        node.overrides, node.declared = {"model": str(DEMO_EXPORT), **overrides}, {}
        node.topics = defaultdict(MagicMock)
        node.topics["picture"].get_subscription_count.return_value = 0
        rclpy.create_node.return_value, rclpy.spin = node, spin
        runpy.run_path(str(ROOT / "examples/yolo_edge_ros/yolo_edge_ros/node.py"))["main"]()
        return node

    return run_node


def test_images_and_parameters(run):
    def spin(node):
        node.hear()
        node.hear(image_message(STORE, make_scene(0, 40, 30).frame, "32FC1"))
        assert not node.set(max_detections=2, conf=7.0)
        assert not node.set(model="another.onnx")
        node.hear()
        assert node.set(max_detections=1, conf=0)
        node.hear()
        raise KeyboardInterrupt

    node = run(spin, conf=-1, iou=0)
    assert [len(array.detections) for array in node.published("detections")] == [3, 3, 1]
    assert "32FC1" in node.get_logger().error.call_args.args[0]


def test_a_picture_is_drawn_only_for_a_subscriber(run, monkeypatch):
    import yolo_edge.media.drawing as drawing

    monkeypatch.setattr(drawing, "draw", MagicMock(wraps=drawing.draw))

    def spin(node):
        node.hear()
        node.topics["picture"].get_subscription_count.return_value = 1
        node.hear()

    (picture,) = run(spin).published("picture")
    assert (drawing.draw.call_count, picture.header, picture.width) == (1, IMAGE.header, 400)
    assert len(picture.data) == len(IMAGE.data)
    assert bytes(picture.data) != bytes(IMAGE.data)


def test_by_default_it_is_as_reliable_as_its_publishers(run):
    policies = []

    def spin(node):
        for offered in ([], ["reliable"], ["reliable"], ["reliable", "best_effort"]):
            profiles = [SimpleNamespace(reliability=policy) for policy in offered]
            publishers = [SimpleNamespace(qos_profile=profile) for profile in profiles]
            node.get_publishers_info_by_topic.return_value = publishers
            node.create_timer.call_args.args[1]()
            policies.append(node.policy())

    assert run(spin).destroy_subscription.call_count == 2
    assert policies == ["best_effort", "reliable", "reliable", "best_effort"]


def test_a_reliability_that_is_given_stays(run):
    node = run(lambda _: None, reliability="reliable")
    assert (node.policy(), node.create_timer.called) == ("reliable", False)
    with pytest.raises(SystemExit, match="auto, reliable or best_effort"):
        run(lambda _: None, reliability="always")
