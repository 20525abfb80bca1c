import pytest

from tfaudio_data.audio import native_decoder, soundfile_decoder


@pytest.fixture(params=["native", "soundfile"])
def decoder_module(request):
    if request.param == "native":
        request.getfixturevalue("kernels")
    return native_decoder if request.param == "native" else soundfile_decoder


@pytest.fixture
def decode(decoder_module):
    return lambda data, *span: decoder_module.decode(memoryview(data), *span)
