"""Network cameras on the loopback address. Each frame shows its own number."""

import math
import socket
import socketserver
import struct
import threading
import time
from collections import namedtuple
from contextlib import suppress
from fractions import Fraction

import av
import cv2
import numpy as np

BITS = 12
# What one connection gets: so many frames of each size in turn, and then "close" or "hang".
Visit = namedtuple("Visit", "frames ending sizes", defaults=["close", [(192, 96)]])


def numbered_frame(number, width, height):
    bits = np.array([[255 * (number >> bit & 1) for bit in range(BITS)]], np.uint8)
    grey = cv2.resize(bits, (width, height), interpolation=cv2.INTER_NEAREST)
    return np.dstack([grey] * 3)


def number_in(shot):
    width, height = shot.size
    row = shot.frame[height // 2].reshape(width, -1)[:, 0]
    return sum(int(row[int((bit + 0.5) * width / BITS)] > 128) << bit for bit in range(BITS))


class Server(socketserver.ThreadingTCPServer):
    """Each connection takes the next of `visits`. With none left, it is turned away."""

    daemon_threads = True

    def __init__(self, *visits, fps=50, picture=numbered_frame, loop=math.inf):
        """With a `loop`, only so many frames are compressed, and they are sent again and again."""
        super().__init__(("127.0.0.1", 0), socketserver.BaseRequestHandler)
        self.visits, self.period, self.picture = list(visits), 1 / fps, picture
        self._loop = loop
        self.sent = []  # when each frame was, by the wall clock
        self.url = f"{self.scheme}://127.0.0.1:{self.server_address[1]}/cam"
        self._over = threading.Event()
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def __exit__(self, *_):
        self._over.set()
        self.shutdown()
        self.server_close()

    def finish_request(self, client, _):
        client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with suppress(OSError, IndexError), client.makefile("rb") as requests:
            frames, ending, sizes = self.visits.pop(0)
            self.greet(client, requests)
            for size in sizes:
                compress, made = self.compressor(*size), []
                for index in range(frames):
                    number = len(self.sent)
                    if index < self._loop:
                        made.append(compress(self.picture(number, *size), number))
                    data = self.wrap(made[index % len(made)], number)
                    due = self.sent[-1] + self.period if self.sent else 0
                    if self._over.wait(max(due - time.time(), 0)):
                        return
                    self.sent.append(time.time())
                    client.sendall(data)
            self._over.wait(60 * (ending == "hang"))


def read_request(requests):
    return b"".join(iter(lambda: requests.readline().strip(b"\r\n") + b"\n", b"\n")).decode()


class MjpegServer(Server):
    scheme = "http"

    def greet(self, client, requests):
        read_request(requests)
        kind = b"multipart/x-mixed-replace; boundary=x"
        client.sendall(b"HTTP/1.0 200 OK\r\nContent-Type: %b\r\n\r\n" % kind)

    def compressor(self, width, height):
        return lambda frame, _: cv2.imencode(".jpg", frame)[1].tobytes()

    def wrap(self, jpeg, _):
        # FFmpeg first waits for 2 kB, so a comment makes it as long as a real picture.
        jpeg = jpeg[:2] + b"\xff\xfe\x10\x02" + bytes(4096) + jpeg[2:]
        header = b"--x\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n" % len(jpeg)
        return header + jpeg + b"\r\n"


class RtspServer(Server):
    """H.264 over RTP, interleaved in the RTSP connection (RFC 2326 and RFC 6184)."""

    scheme = "rtsp"
    DESCRIPTION = (
        "v=0\r\no=- 0 0 IN IP4 127.0.0.1\r\ns=camera\r\nt=0 0\r\nm=video 0 RTP/AVP 96\r\n"
        "a=rtpmap:96 H264/90000\r\na=fmtp:96 packetization-mode=1\r\na=control:video\r\n"
    )
    _sequence = 0

    def greet(self, client, requests):
        method = None
        while method != "PLAY":
            request = read_request(requests)
            method, count = request.split()[0], request.partition("CSeq:")[2].split()[0]
            body = self.DESCRIPTION * (method == "DESCRIBE")
            transport = "Transport: RTP/AVP/TCP;unicast;interleaved=0-1\r\n" * (method == "SETUP")
            head = f"RTSP/1.0 200 OK\r\nCSeq: {count}\r\nSession: 1\r\n{transport}"
            client.sendall(f"{head}Content-Length: {len(body)}\r\n\r\n{body}".encode())

    def compressor(self, width, height):
        codec = av.CodecContext.create("libx264", "w")
        codec.width, codec.height, codec.pix_fmt = width, height, "yuv420p"
        codec.time_base, codec.thread_count = Fraction(1, 30), 1
        codec.options = {"preset": "ultrafast", "tune": "zerolatency", "g": "10"}

        def compress(frame, number):
            picture = av.VideoFrame.from_ndarray(frame, "bgr24")
            picture.pts = number
            (packet,) = codec.encode(picture)
            units = [unit.rstrip(b"\0") for unit in bytes(packet).split(b"\0\0\1")[1:]]
            return [part for unit in units for part in _fragments(unit)]

        return compress

    def wrap(self, parts, number):
        stamp = round(90000 * self.period * number)
        return b"".join(self._rtp(part, stamp, part is parts[-1]) for part in parts)

    def _rtp(self, payload, stamp, is_last):
        self._sequence = (self._sequence + 1) % 65536
        packet = struct.pack(">BBHII", 0x80, 96 | is_last << 7, self._sequence, stamp, 1) + payload
        return struct.pack(">cBH", b"$", 0, len(packet)) + packet


def _fragments(unit, most=8000):
    if len(unit) <= most:
        return [unit]
    starts = range(1, len(unit), most)
    flags = [0x80 * (start == 1) | 0x40 * (start == starts[-1]) for start in starts]
    return [
        bytes([unit[0] & 0xE0 | 28, unit[0] & 0x1F | flag]) + unit[start : start + most]
        for start, flag in zip(starts, flags)
    ]
