import numpy as np

from yolo_edge import Detections
from yolo_edge.media.drawing import draw


def test_latin_cyrillic_and_greek_letters_each_have_their_own_shape():
    box, one = np.float32([[10, 40, 90, 90]]), np.ones(1, np.float32)
    letters, frame = "aüéñčłкжтдїλω猫", np.zeros((100, 100, 3), np.uint8)
    drawings = {draw(frame, Detections(box, one, np.int32([0]), (x,))).tobytes() for x in letters}
    assert len(drawings) == len(letters)  # the last stands for the missing-glyph box
