"""Which names are those of audio files."""

import os

# The second set is what FFmpeg opens, videos among them.
AUDIO_SUFFIXES = {
    *(".aif", ".aifc", ".aiff", ".au", ".caf", ".flac", ".mp2", ".mp3", ".oga", ".ogg", ".opus", ".rf64", ".sph"),
    *(".w64", ".wav", ".wave"),
} | {
    *(".3gp", ".aac", ".ac3", ".amr", ".avi", ".flv", ".m4a", ".m4b", ".mka", ".mkv", ".mov", ".mp4", ".mpg", ".ogv"),
    *(".webm", ".wma"),
}


def names_audio(name: str) -> bool:
    return os.path.splitext(name.strip(' "'))[1].lower() in AUDIO_SUFFIXES


def without_audio_suffix(name: str) -> str:
    stem, suffix = os.path.splitext(name)
    return stem if suffix.lower() in AUDIO_SUFFIXES else name
