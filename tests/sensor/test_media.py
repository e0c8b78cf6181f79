import base64
import io
from xml.etree import ElementTree

import numpy as np
import pytest
import soundfile
from matplotlib.image import imread

from earshot.sensor import media
from earshot.store.evidence import Clip

TONE = (0.001 * np.sin(2 * np.pi * 2000 * np.arange(32_000) / 16_000)).astype(np.float32)


def test_a_tone_is_a_bright_line_at_its_frequency_and_time():
    png = media.render_spectrogram(np.concatenate([np.zeros_like(TONE), TONE]))
    brightness = imread(io.BytesIO(png))[..., :3].sum(axis=-1)
    assert brightness[:, 400].argmax() == media.HEIGHT * (1 - 2000 / 8000)
    assert not brightness[:, :200].any()


@pytest.mark.parametrize("samples", [TONE, TONE[:1] * 0])
def test_the_player_embeds_the_normalized_audio(samples):
    svg = ElementTree.fromstring(media.render_player(samples, media.render_spectrogram(samples)))
    source = svg.find(".//{http://www.w3.org/1999/xhtml}audio").get("src")
    decoded, rate = soundfile.read(io.BytesIO(base64.b64decode(source.partition(",")[2])))
    assert rate == 16_000
    np.testing.assert_allclose(decoded, 900 * samples, atol=1e-3)


def test_an_excerpt_of_a_long_clip_surrounds_the_alert():
    excerpt = media.get_excerpt(Clip(None, np.arange(90 * 16_000) / 16_000, alert_at_s=30))
    assert (excerpt[0], len(excerpt)) == (25, 15 * 16_000)
