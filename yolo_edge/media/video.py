"""Video files and network streams through FFmpeg."""

from __future__ import annotations

import os
import time
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path
from typing import Any, Generator, Iterator

import av

from yolo_edge.media import stream as streams
from yolo_edge.media.stream import Grab, Stream, stated_fps
from yolo_edge.media.video_frames import Converter
from yolo_edge.progress import say
from yolo_edge.text import counted, escape_credentials

# FFmpeg would show a text file as a video, and only one tile of these pictures.
NOT_VIDEOS = ("tty", "bin", "idf", "xbin", "adf", "image2")
TILED_PICTURES = (".avif", ".heic", ".heif")
# What FFmpeg reads to study a stream would reach the detector seconds late.
WITHOUT_STUDY = {"analyzeduration": "1", "fpsprobesize": "0"}
# Before version 19, PyAV would refuse a file whose title is not UTF-8.
ANY_TAGS: Any = {"metadata_errors": "ignore"} if int(av.__version__.split(".")[0]) < 19 else {}
MOST_READ_FAILURES = 100  # in a row


def is_video(path: Path, picture_kind: str | None) -> bool:
    """By its content. What starts as a picture counts if more follow, as in a GIF or MJPEG."""
    may_move = picture_kind in ("GIF", "JPEG")
    if path.suffix.lower() in TILED_PICTURES or (picture_kind and not may_move):
        return False
    with suppress(av.FFmpegError), _open_file(path) as container:
        video = _main_video(container)
        if video is not None and container.format.name not in NOT_VIDEOS:
            packets = (packet for packet in container.demux(video) if packet.size)
            is_picture = may_move or container.format.name.endswith("_pipe")
            return not is_picture or len(list(islice(packets, 2))) > 1
    return False


def read_video(stream: Stream) -> Generator[Grab, None, None]:
    """Raises `av.FFmpegError` if it cannot be opened."""
    with _open(stream) as container:
        video = _main_video(container)
        if video is None:
            return
        is_recorded = bool(stream.files or (container.duration or 0) > 0 or video.frames > 0)
        fps, convert = stated_fps(video.average_rate or video.guessed_rate), Converter()
        if is_recorded:
            for frame, seconds in _timed(_every_frame(stream, container, video), video, fps):
                yield Grab(*convert(frame), seconds, True, fps)
            return
        video.codec_context.thread_type = "SLICE"  # a thread for whole frames would hold one back
        for packet in container.demux(video):
            arrived = time.monotonic()
            with suppress(av.FFmpegError):  # the next key frame mends a damaged packet
                for frame in video.codec_context.decode(packet if packet.size else None):
                    yield Grab(*convert(frame), arrived, False, fps)


def _open_file(path: Path) -> Any:
    # An absolute path, as a colon in a name would make it a URL.
    return av.open(os.fspath(path.absolute()), **ANY_TAGS)


def _open(stream: Stream) -> Any:
    if stream.files:
        return _open_file(stream.files[0])

    def attempt(**options: str) -> Any:
        options["rtsp_flags"] = "prefer_tcp"
        url = escape_credentials(stream.address)
        return av.open(url, options=options, timeout=streams.TIMEOUT, **ANY_TAGS)

    if (container := attempt(**WITHOUT_STUDY)).streams.video:
        return container
    container.close()  # in some formats, a stream is known only from its first packet
    return attempt()


def _main_video(container: Any) -> Any:
    """The largest, which a cover picture or a preview seldom is. None if it cannot be decoded."""
    known = (video for video in container.streams.video if video.codec_context is not None)

    def rank(video: Any) -> tuple[bool, int]:
        codec = video.codec_context
        return video.average_rate is not None, codec.width * codec.height

    return max(known, key=rank, default=None)


def _every_frame(stream: Stream, container: Any, video: Any) -> Iterator[Any]:
    video.codec_context.thread_type = "AUTO"
    count, promised, tally = 0, video.frames, _Tally()
    for frame in _decoded(container, video, tally):
        count += 1
        yield frame
    if tally.failed_at_end:
        # With threads, an error among the last packets takes the frames around it away.
        with _open(stream) as again:
            (video := _main_video(again)).codec_context.thread_type = "SLICE"
            for frame in islice(_decoded(again, video, _Tally()), count, None):
                count += 1
                yield frame
    # An interlaced video may have two packets for a frame, and AVI promises its gaps too.
    if tally.failed or 0.6 * tally.packets < count < tally.packets:
        say(f"{stream.label} is damaged, and gave {counted(count, 'frame')}.")
    elif count < 0.9 * promised and container.format.name != "avi":
        say(f"{stream.label} ends after {count} of its {promised} frames.")


class _Tally:
    packets, failed, failed_at_end = 0, False, False


def _decoded(container: Any, video: Any, tally: _Tally) -> Iterator[Any]:
    for packet in chain(_packets(container, video), [None]):
        tally.packets += packet is not None and not packet.is_discard
        try:
            yield from video.codec_context.decode(packet)
        except av.FFmpegError:
            tally.failed, tally.failed_at_end = True, packet is None


def _packets(container: Any, video: Any) -> Iterator[Any]:
    failures = 0
    while True:
        try:
            for packet in container.demux(video):
                failures = 0
                if packet.size:
                    yield packet
            return
        except av.InvalidDataError:
            if (failures := failures + 1) == MOST_READ_FAILURES:
                return


def _timed(frames: Iterator[Any], video: Any, fps: float) -> Iterator[tuple[Any, float]]:
    """Seconds from the first frame. Where stamps are missing or go back, a usual step is taken."""
    seconds, origin = -1 / fps, None
    is_avi = video.container.format.name == "avi"  # which has no times for showing a frame
    for frame in frames:
        stamp = frame.dts if frame.pts is None or is_avi else frame.pts
        stated = None if stamp is None else float(stamp * video.time_base)
        if stated is None or origin is None or stated - origin < seconds:
            seconds += 1 / fps
            origin = origin if stated is None else stated - seconds
        else:
            seconds = stated - origin
        yield frame, seconds
