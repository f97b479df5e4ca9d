import pytest
from hypothesis import given
from hypothesis import strategies as st

from yolo_edge.text import escape_credentials, printable, without_secrets


@pytest.mark.parametrize(
    ("address", "shown"),
    [
        ("rtsp://cam.local:554/live", "rtsp://cam.local:554"),
        ("rtsp://admin:s3cret@cam/live?token=s3cret", "rtsp://cam"),
        ("http://10.0.0.2/user=admin&Password=s3cret/a.jpg", "http://10.0.0.2"),
        ("http://10.0.0.2:80/pwd=s3@cret/a.jpg", "http://10.0.0.2:80"),
        ("http://admin:my s3cret@cam:80/", "http://cam:80"),
        ("http://admin:my/s3cret@cam:80/", "http://cam:80"),
        ("http://admin:s3@c#r?et@[::1]:80", "http://[address hidden]"),
        ("http://admin:p@s3cret@[::1]:80", "http://[::1]:80"),
        ("http://admin:123/s3cret@cam/", "http://[address hidden]"),
        ("http://admin:s3cret", "http://[address hidden]"),
        (" RTSP:/admin:s3cret@cam/live", "RTSP://cam"),
        ("admin:s3cret@cam/live", "[address hidden]"),
        ("cam/video.cgi?pwd=s3cret", "[address hidden]"),
        ("photos/a@2x.jpg", "photos/a@2x.jpg"),
        ("C:/photos/a.jpg", "C:/photos/a.jpg"),
        ("net.py:Yolo", "net.py:Yolo"),
    ],
)
def test_an_address_is_shown_as_its_scheme_host_and_port(address, shown):
    assert without_secrets(address) == shown


@given(st.text("Q@:/?#&= %.9", max_size=12), st.sampled_from(["cam", "10.0.0.2:554"]))
def test_no_part_of_any_password_is_shown(password, host):
    for url in (f"rtsp://Q:{password}@{host}/live", f"rtsp://{host}/pwd={password}"):
        assert without_secrets(url) in (f"rtsp://{host}", "rtsp://[address hidden]")


def test_only_credentials_that_would_be_misread_are_escaped():
    assert escape_credentials("rtsp://a:b/c#d@cam/x?y") == "rtsp://a:b%2Fc%23d@cam/x?y"
    for url in ("rtsp://a:b%2F@cam/x", "http://10.0.0.2/x/a@b", "file:///a/b@c/d.mp4"):
        assert escape_credentials(url) == url


def test_control_characters_are_escaped_and_other_scripts_are_not():
    assert printable("a\x1b[2J\n\x9b\u202e\udce9") == r"a\x1b[2J\n\x9b\u202e\udce9"
    assert printable("é 猫\u3000язык") == "é 猫\u3000язык"
