"""Video files: every frame, upright, in its own colours and at its own time."""

import struct
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest
from PIL import Image

from tests.helpers import assert_refused
from tests.media.servers import number_in, numbered_frame
from yolo_edge import Detections
from yolo_edge.media import Camera, draw

NOTHING = Detections(np.zeros((0, 4), np.float32), np.zeros(0, np.float32), np.zeros(0, np.int32))
MODEL = "--model", "export/shapes.onnx"


def write_video(path, frames, codec="libx264", stamps=None, container=None, **options):
    """`stamps` are in milliseconds."""
    index_first = {"movflags": "faststart"} if Path(path).suffix in (".mp4", ".mov") else {}
    with av.open(str(Path(path).absolute()), "w", container, index_first) as file:
        video = file.add_stream(codec, 25, options=options)
        encoder = video.codec_context
        encoder.height, encoder.width = frames[0].shape[:2]
        encoder.pix_fmt = "yuvj420p" if codec == "mjpeg" else "yuv420p"
        encoder.time_base = tick = Fraction(1, 1000 if stamps else 25)
        for number, pixels in enumerate(frames):
            frame = av.VideoFrame.from_ndarray(pixels, "yuv420p" if pixels.ndim == 2 else "bgr24")
            frame.pts, frame.time_base = stamps[number] if stamps else number, tick
            file.mux(video.encode(frame))
        file.mux(video.encode(None))
    return Path(path)


def numbered(count):
    return [numbered_frame(number, 192, 96) for number in range(count)]


def shots_in(path):
    with Camera(path) as camera:
        return list(camera)


@pytest.mark.parametrize(
    ("name", "codec", "container"),
    [
        *[("a.mp4", "libx264", None), ("a.MTS", "mpeg2video", "mpegts"), ("a.wmv", "wmv2", None)],
        *[("a.h264", "libx264", None), ("a.mjpeg", "mjpeg", None), ("a.avi", "libx264", None)],
        *[("no suffix", "libx264", "matroska"), ("a.jpg", "flv", "flv")],
        ("http:caf\udce9 %d.mov", "mpeg4", None),
    ],
    ids=ascii,
)
def test_a_video_is_known_by_its_content(cli, workspace, name, codec, container):
    shots = shots_in(write_video(name, numbered(12), codec, container=container))
    assert [(shot.number, number_in(shot)) for shot in shots] == [(n, n) for n in range(12)]
    times = [shot.time for shot in shots]
    assert times == pytest.approx(np.arange(12) / 25, abs=0.002)
    run = cli("detect", name, *MODEL, "--save", "out")
    assert (run.status, len(run.out.splitlines())) == (0, 12)
    (saved,) = Path("out").iterdir()
    assert [shot.time for shot in shots_in(saved)] == pytest.approx(times, abs=0.002)


def test_a_gif_is_a_video_only_if_it_moves_and_text_is_neither(cli, workspace):
    first, *others = map(Image.fromarray, numbered(3))
    first.save("still.gif"), first.save("still", "JPEG")
    first.save("moving.gif", save_all=True, append_images=others, duration=100)
    run = cli("detect", "still.gif", "still", "moving.gif", *MODEL)
    names = ["still.gif", "still", *(f"moving.gif frame {n}" for n in range(3))]
    assert [line.partition(":")[0] for line in run.out.splitlines()] == names
    Path("notes.txt").write_text("Some notes.\n" * 500)
    assert_refused(cli("detect", "notes.txt", *MODEL), "gives no frames")


@pytest.mark.parametrize("suffix", [".mp4", ".mkv"])
def test_uneven_times_are_read_and_saved(cli, workspace, suffix):
    stamps = [0, 5, 9, 500, 1700, 1733]
    write_video(f"a{suffix}", numbered(6), stamps=stamps, bf="0")
    assert cli("detect", f"a{suffix}", *MODEL, "--save", "out").status == 0
    for path in (f"a{suffix}", f"out/a{suffix}"):
        assert [round(1000 * shot.time) for shot in shots_in(path)] == stamps


@pytest.mark.parametrize(
    ("matrix", "turn"),
    [
        ((0, 1, -1, 0), lambda frame: np.rot90(frame, -1)),  # a phone held upright
        ((0, -1, 1, 0), np.rot90),
        ((-1, 0, 0, -1), lambda frame: np.rot90(frame, 2)),
        ((-1, 0, 0, 1), np.fliplr),
    ],
)
def test_frames_come_upright(tmp_path, matrix, turn):
    frame = np.zeros((64, 96, 3), np.uint8)
    frame[:32, :32] = 255
    path = write_video(tmp_path / "a.mp4", [frame] * 2)
    content, (a, b, c, d) = bytearray(path.read_bytes()), (x << 16 for x in matrix)
    struct.pack_into(">5i", content, content.index(b"tkhd") + 44, a, b, 0, c, d)
    path.write_bytes(content)
    for shot in shots_in(path):
        np.testing.assert_allclose(draw(shot.frame, NOTHING, shot.color), turn(frame), atol=40)


@pytest.mark.parametrize(
    ("options", "yuv", "color"),
    [
        ({}, (112, 103, 191), "i420"),
        ({"colorspace": "bt709"}, (104, 110, 190), "bgr"),
        ({"color_range": "pc"}, (111, 99, 198), "bgr"),
    ],
)
def test_each_matrix_and_range_gives_the_same_colour(tmp_path, options, yuv, color):
    planes = np.repeat(np.array(yuv, np.uint8), [64, 16, 16])[:, np.newaxis].repeat(64, 1)
    with av.open(str(tmp_path / "a.mp4"), "w") as file:
        video = file.add_stream("libx264", 25, options={**options, "qp": "0"})
        video.codec_context.width = video.codec_context.height = 64
        file.mux(video.encode(av.VideoFrame.from_ndarray(planes, "yuv420p")) + video.encode(None))
    (shot,) = shots_in(tmp_path / "a.mp4")
    assert shot.color == color
    np.testing.assert_allclose(draw(shot.frame, NOTHING, color)[9, 9], (60, 71, 211), atol=4)


@pytest.mark.parametrize("broken", [7, 18, 19])
def test_a_damaged_packet_costs_only_its_own_frame(cli, workspace, broken):
    path = write_video("a.mp4", numbered(20), g="1")
    with av.open(str(path)) as file:
        start = list(file.demux())[broken].pos
    content = bytearray(path.read_bytes())
    content[start : start + 4] = b"\x7f\xff\xff\xff"
    path.write_bytes(content)
    assert list(map(number_in, shots_in(path))) == [n for n in range(20) if n != broken]
    assert "damaged, and gave 19 frames" in cli("detect", path, *MODEL).err


def test_a_tag_need_not_be_utf_8(tmp_path):
    path = write_video(tmp_path / "a.avi", numbered(2), "mpeg4")
    path.write_bytes(path.read_bytes().replace(b"Lavf", b"caf\xe9"))
    assert len(shots_in(path)) == 2


def test_a_video_with_odd_sides_is_saved_whole(cli, workspace):
    write_video("a.avi", [numbered_frame(5, 191, 95)] * 2, "mjpeg")
    assert cli("detect", "a.avi", *MODEL, "--save", "out", "--conf", 1).status == 0
    assert [(x.size, number_in(x)) for x in shots_in("out/a.avi")] == [((192, 96), 5)] * 2
