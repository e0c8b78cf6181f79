import pytest

from earshot.audio.urls import build_url, is_stream_url, redact_url
from earshot.errors import UsageError


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        (" RTSP://camera/live?a=1 ", "rtsp://camera/live?a=1"),
        ("rtsp://admin:p@s#s?:@[::1]:554/a", "rtsp://admin:p%40s%23s%3F%3A@[::1]:554/a"),
        ("https://admin:a%2Fb%@camera", "https://admin:a%2Fb%25@camera"),
    ],
)
def test_credentials_are_encoded_as_typed_or_as_already_encoded(url, expected):
    assert build_url(url) == expected


def test_arguments_override_the_credentials_of_the_url_and_are_literal():
    assert build_url("rtsp://a:b@camera/", password="%41/é") == "rtsp://a:%2541%2F%C3%A9@camera/"


@pytest.mark.parametrize(
    "url",
    [
        "rtsp://admin:secret@camera:554/a",
        "rtsp://camera:554/user=admin_password=secret",
        "rtsp://camera:554?password=secret",
    ],
)
def test_a_redacted_url_has_no_credentials_path_or_query(url):
    assert redact_url(url) == "rtsp://camera:554"


@pytest.mark.parametrize(
    "url", ["rtsp://secret:12/34@camera/a", "ftp://a:secret@camera", "rtsp://a:secret", "rtsp://"]
)
def test_an_invalid_url_is_refused_without_being_quoted(url):
    assert is_stream_url(url)
    with pytest.raises(UsageError) as error:
        build_url(url)
    assert "secret" not in str(error.value) + redact_url(url)
