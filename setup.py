"""The two C libraries. They use neither Python's nor TensorFlow's headers, and may fail to build."""

from glob import glob

from setuptools import Extension, setup

CODECS, OPS = "tfaudio_data/audio/native", "tfaudio_data/ops/native"


def library(name: str, *folders: str) -> Extension:
    return Extension(
        name,
        sources=sorted(path for folder in folders for path in glob(f"{folder}/**/*.c", recursive=True)),
        depends=sorted(path for folder in folders for path in glob(f"{folder}/**/*.h", recursive=True)),
        include_dirs=[CODECS],
        libraries=["m", "dl", "pthread"],
        extra_compile_args=["-std=gnu11", "-O3", "-g0", "-fno-wrapv", "-fvisibility=hidden", "-Wno-psabi"],
        py_limited_api=True,
        optional=True,
    )


# The decoders stand alone as well, because indexing does not load TensorFlow.
setup(ext_modules=[library("tfaudio_data.audio._codecs", CODECS), library("tfaudio_data.ops._kernels", CODECS, OPS)])
