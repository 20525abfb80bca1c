"""What a notebook shows. The HTML is read back by a parser."""

import base64
import io
import sys
from html.parser import HTMLParser

import numpy as np
import pytest
import soundfile
from builders import encode, missing, signal, write_rows, write_spans

import tfaudio_data as tad

HOSTILE = '<script>alert("$x^$")</script> & $\\bad{$'


class Page(HTMLParser):
    def __init__(self, shown):
        super().__init__()
        self.texts, self.tags, self.files = [], set(), []
        self.feed(shown._repr_html_())

    def handle_data(self, data):
        self.texts.append(data)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.files += [io.BytesIO(base64.b64decode(url.partition(",")[2])) for name, url in attributes if name == "src"]


@pytest.fixture
def image():
    try:
        import matplotlib.image
    except ImportError:
        missing("matplotlib")
    return matplotlib.image


@pytest.fixture
def corpus(tmp_path):
    corpus = tad.open_corpus(write_spans(tmp_path, range(8000, 8030), text=[HOSTILE] * 30))
    events = [[(0.25, 0.5, HOSTILE)]] * 30
    return corpus.with_fields(id=[f"{HOSTILE}{i}" for i in range(30)], events=events, **{HOSTILE: range(30)})


def test_a_corpus_shows_a_summary_and_its_ends_as_text(corpus):
    page = Page(corpus)
    assert "30 utterances" in page.texts[0] and {"16000", "wav", HOSTILE, f"{HOSTILE}4", f"{HOSTILE}29"} <= {
        *page.texts
    }
    assert f"{HOSTILE}5" not in page.texts and "script" not in page.tags


def test_an_utterance_shows_its_samples_and_its_event_where_it_is(corpus, image):
    page = Page(corpus[0])
    np.testing.assert_allclose(soundfile.read(page.files[0])[0], signal(8029)[:8000, 0], atol=1e-4)
    assert HOSTILE in page.texts and "script" not in page.tags
    pixels = image.imread(page.files[1])[..., :3]
    bar = np.flatnonzero((np.abs(pixels - np.array([31, 119, 180]) / 255).sum(axis=2) < 0.01).any(axis=0))
    spectrogram = np.flatnonzero(np.ptp(pixels[60], axis=1) > 0.05)
    assert (bar[0] - spectrogram[0]) / np.ptp(spectrogram) == pytest.approx(0.5, abs=0.02)


def test_a_long_or_unreadable_utterance_is_shown_without_matplotlib(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib.figure", None)
    (tmp_path / "a.wav").write_bytes(encode(signal(40_000), rate=1000))
    utterance = tad.open_corpus(write_rows(tmp_path / "m.json", [{"audio_filepath": "a.wav"}]))[0]
    page = Page(utterance)
    assert soundfile.info(page.files[0]).duration == 30 and "[plot]" in page.texts[-1]
    (tmp_path / "a.wav").unlink()
    assert "cannot be read" in Page(utterance).texts[-1]


def test_a_pipeline_shows_its_settings_and_draws_a_batch_with_its_targets(corpus, image):
    labels = {
        "text": tad.Characters.from_corpus(corpus),
        "active": tad.FrameLabels([HOSTILE], 0.01),
        "clean": tad.Audio(),
    }
    labels["tags"] = tad.MultiHot([HOSTILE, "other"], field="events")
    pipeline = tad.Pipeline(corpus, labels=labels, batch_size=7, num_buckets=1, shuffle=False)
    page = Page(pipeline)
    assert page.texts[page.texts.index("batch_size") + 1] == "7" and "script" not in page.tags
    figure = pipeline.plot_batch(max_rows=2)
    titles = [axes.get_title("left") for axes in figure.axes]
    assert titles[1:3] == titles[4:] == ["active", "clean"] and titles[0].endswith(f"text: {HOSTILE}   tags: {HOSTILE}")
    np.testing.assert_array_equal(figure.axes[1].images[0].get_array(), [np.arange(50) >= 25])
    assert image.imread(io.BytesIO(figure._repr_png_())).shape[1] == 900
