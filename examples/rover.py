"""Two cameras, a region, a threshold for each class, tracking, and a log of JSON lines.

python examples/rover.py engines/ckpt.int8.engine csi://0 0 rover.jsonl
"""

import json
import sys
from contextlib import suppress
from pathlib import Path

from trackers import ByteTrackTracker

from yolo_edge import Detector
from yolo_edge.media import Camera, watch

CONF = {"person": 0.1, "car": 0.3}  # other classes keep the engine's own threshold
SKY = 0.2  # the share of the front camera's picture that is not looked at
# YOLOv1's scores are lower than this tracker expects by default.
TRACKING = {"track_activation_threshold": 0.2, "high_conf_det_threshold": 0.2}

model, front, rear, log_file = sys.argv[1:]
with suppress(KeyboardInterrupt), Detector(model, conf=CONF) as detector:  # noqa: SIM117
    with Camera(front) as ahead, Camera(rear) as behind, Path(log_file).open("a") as log:
        trackers = [ByteTrackTracker(**TRACKING), ByteTrackTracker(**TRACKING)]
        for index, shot in watch(ahead, behind):
            width, height = shot.size
            roi = (0, SKY * height, width, height) if index == 0 else None
            found = detector(shot.frame, shot.color, roi=roi)
            tracked = trackers[index].update(found.to_supervision(), timestamp=shot.monotonic)
            tracks = [
                {"id": int(number), "name": str(data["class_name"]), "box": box.tolist()}
                for box, _, _, _, number, data in tracked
                if number >= 0  # a new object gets its number on its second frame
            ]
            entry = {"camera": ("front", "rear")[index], "time": shot.time, "tracks": tracks}
            print(json.dumps(entry), file=log, flush=True)
