import ctypes
import gc
import os

import pytest
from hypothesis import HealthCheck, settings

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")
# The tests run in several processes, whose thread pools would only spin against each other.
os.environ.setdefault("TF_NUM_INTRAOP_THREADS", "1")
os.environ.setdefault("OMP_NUM_THREADS", "1")

import tensorflow as tf
from builders import SHARED, missing

from tfaudio_data.audio import native_decoder
from tfaudio_data.audio.libraries import ffmpeg_handle
from tfaudio_data.ops.library import native

# A second CPU device stands in for a GPU.
tf.config.set_logical_device_configuration(
    tf.config.list_physical_devices("CPU")[0], [tf.config.LogicalDeviceConfiguration()] * 2
)
settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")
# Tracing makes many objects, and the collector would go through those of all the imported libraries again and again.
gc.set_threshold(50_000)


def pytest_collection_finish():
    gc.freeze()


@pytest.fixture(autouse=True)
def cache_folder(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("cache")
    monkeypatch.setenv("TFAUDIO_DATA_CACHE", str(folder))
    return folder


@pytest.fixture
def shared():
    if not SHARED.is_dir():
        missing("../shared/data")
    return SHARED


@pytest.fixture
def kernels():
    if not native():
        missing("the native ops")
    return native()


@pytest.fixture(params=["wide", "portable"])
def simd(request, kernels):
    """Runs a test with the AVX2 kernels, and with the portable ones and without FFmpeg."""

    def use(wide):
        for library in (kernels.symbols, native_decoder.library()):
            assert library.tfaudio_use_simd(wide) <= wide
            assert library.tfaudio_use_ffmpeg(ctypes.c_void_p(ffmpeg_handle() if wide else None)) == wide

    use(request.param == "wide")
    yield
    use(True)


@pytest.fixture(params=["native", "soundfile", "tfio"])
def decoder(request):
    if request.param == "native":
        request.getfixturevalue("kernels")
    if request.param == "tfio":
        if not tf.__version__.startswith(("2.16.", "2.17.")):
            pytest.skip("tensorflow-io needs TensorFlow 2.16 or 2.17")
        try:
            import tensorflow_io  # noqa: F401
        except ImportError:
            missing("tensorflow-io")
    return request.param
