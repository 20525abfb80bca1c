"""An utterance as a player, and its spectrogram above its events."""

import io
from collections import Counter
from dataclasses import replace

import numpy as np
import soundfile

from ..audio.limits import AudioError
from ..corpus.utterances import Utterance
from ..index.events import Event
from . import drawing, markup

MAX_SECONDS = 30  # the notebook's file holds what is played


def _beginning(utterance: Utterance) -> np.ndarray:
    """In one channel. No more of a long file is decoded."""
    record, count = utterance._record, MAX_SECONDS * utterance.sample_rate
    if utterance.num_samples > count:
        utterance = replace(utterance, _streams={"": record | {"start": max(0, record["start"]), "num_samples": count}})
    return utterance.samples().mean(axis=1)


def _player(samples: np.ndarray, rate: int) -> str:
    file = io.BytesIO()
    soundfile.write(file, samples / max(1, np.abs(samples).max()), rate, "PCM_16", format="WAV")
    return f'<audio controls src="{markup.data_url("audio/wav", file.getvalue())}"></audio>'


def _picture(samples: np.ndarray, rate: int, events: list[Event]) -> str:
    seconds = len(samples) / rate
    events = [event for event in events if event[0] < seconds]
    names = sorted(name for name, _ in Counter(label for *_, label in events).most_common(drawing.MAX_LINES))[::-1]
    try:
        figure, axes = drawing.panels([1.8, *([0.2 * len(names)] if names else [])])
    except ImportError as error:
        return markup.paragraph(error)
    drawing.spectrogram(axes[0], samples, rate)
    for line, name in enumerate(names):
        spans = [(start, end - start) for start, end, label in events if label == name]
        axes[1].broken_barh(spans, (line + 0.15, 0.7), color=f"C{line}")
    if names:
        drawing.name_lines(axes[1], names)
    axes[-1].set(xlim=(0, seconds), xlabel="seconds")
    return f'<div><img alt="spectrogram" src="{markup.data_url("image/png", drawing.png_of(figure))}"></div>'


def _heard(utterance: Utterance, events: list[Event] | None) -> str:
    """With a picture, unless `events` is None."""
    try:
        samples = _beginning(utterance)
    except AudioError as error:
        return markup.paragraph(f"It {error}.")
    picture = "" if events is None else _picture(samples, utterance.sample_rate, events)
    return _player(samples, utterance.sample_rate) + picture


def utterance_html(utterance: Utterance) -> str:
    audio = (
        f"{utterance.duration:.2f} s, {utterance.sample_rate} Hz, {utterance.channels} channel(s), {utterance.codec}"
    )
    audio += f"; the first {MAX_SECONDS} s are shown" * (utterance.duration > MAX_SECONDS)
    known = [("text", utterance.text), ("audio", audio), ("place", utterance.place)]
    known += [("events", utterance["events"] if utterance.has_events else None), *utterance.fields.items()]
    parts = [markup.table(row for row in known if row[1] is not None), _heard(utterance, utterance.events)]
    parts += [markup.paragraph(name) + _heard(partner, None) for name, partner in utterance.audio_fields.items()]
    return markup.page(utterance.id, *parts)
