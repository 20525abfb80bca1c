"""The frames that a span of a long MP3 needs.

MP3 has no times in it, so seeking means counting frames from the start. That is done once, for the index,
and each span is then recorded as the few frames around it, which are an MP3 by themselves.
"""

from typing import NamedTuple

import numpy as np

from . import mp3_frames
from .decoding import decode
from .limits import AudioError

DECODER_DELAY = 529  # samples that are dropped, with the encoder's, if there is a Xing header
RESERVOIR_BYTES = 511  # a frame's data may begin this far back, not counting headers


class Window(NamedTuple):
    offset: int
    size: int
    first_sample: int  # of the recording, that the frames start with


class Mp3Frames:
    def __init__(self, data: memoryview) -> None:
        self._data = data
        self._borders, frame, _ = mp3_frames.borders_of(data)
        self._frame_samples, self._header_bytes = frame.samples, frame.xing_at + 2  # with side information and checksum
        self._delay = 0
        first = data[self._borders[0] : self._borders[1]]
        if tag := mp3_frames.xing_tag(first):
            claimed, encoder_delay = tag
            del self._borders[0]
            if claimed is not None and len(self._borders) - 1 <= claimed:
                self._delay = encoder_delay + DECODER_DELAY

    def window(self, start: int, count: int) -> Window:
        last = len(self._borders) - 1
        first = max(0, min(last, (start + self._delay) // self._frame_samples) - 3)  # frames overlap
        missing = RESERVOIR_BYTES
        while first and missing > 0:
            first -= 1
            missing -= self._borders[first + 1] - self._borders[first] - self._header_bytes
        stop = min(last, (start + count + self._delay) // self._frame_samples + 3)
        offset = self._borders[first]
        return Window(offset, self._borders[stop] - offset, first * self._frame_samples - self._delay)

    def agrees_with_decoder(self, rate: int) -> bool:
        """Whether the recording's second second is the same through its window."""
        start = count = rate
        offset, size, first_sample = self.window(start, count)
        try:
            through_window, _ = decode(self._data[offset : offset + size], start - first_sample, count)
            return np.allclose(through_window, decode(self._data, start, count)[0], rtol=0, atol=1e-5)
        except AudioError:
            return False
