"""Calls and commands that were written for a release keep their meaning. Names and options may be added."""

import numpy as np
from released import interface

import tfaudio_data as tad

# Each is in the changelog.
NEW_DEFAULTS = {("FileCache", "threads"): "None", ("Pipeline.keras_dataset", "epoch"): "None"}


def test_each_name_keeps_its_arguments_their_order_and_their_defaults(release):
    for name, then in release.read("signatures.json").items():
        now = interface.signature(name)
        assert now["positional"][: len(then["positional"])] == then["positional"], name
        assert now["defaults"].keys() >= then["defaults"].keys(), name
        for argument, default in now["defaults"].items():
            if argument not in then["defaults"]:
                assert default != "required", (name, argument)
            elif then["defaults"][argument] != "required":
                assert default == NEW_DEFAULTS.get((name, argument), then["defaults"][argument]), (name, argument)


def test_each_command_keeps_its_flags_their_choices_and_their_defaults(release):
    for words, then in release.read("commands.json").items():
        now = interface.command(words)
        assert now["positional"][: len(then["positional"])] == then["positional"], words
        assert now["flags"].keys() >= then["flags"].keys(), words
        for flag, found in now["flags"].items():
            old = then["flags"].get(flag)
            assert not found["required"] or (old and old["required"]), (words, flag)
            if old:
                assert (found["nargs"], found["default"]) == (old["nargs"], old["default"]), (words, flag)
                assert not found["choices"] or set(found["choices"]) >= set(old["choices"]), (words, flag)


def test_objects_keep_the_attributes_that_the_manual_shows(release):
    corpus, pipeline = release.speech, release.run("gain_mix")
    for thing, names in [
        (corpus, "ids texts speakers field_names durations num_samples sample_rates channels formats codecs problems"),
        (next(iter(corpus)), "id text speaker duration fields"),
        (pipeline, "steps_per_epoch skipped corpus features"),
        (pipeline.shares(epoch=0)["table"], "utterances hours share wanted"),
        (tad.Characters("ab"), "alphabet"),
        (tad.Classes(["a"]), "names"),
        (tad.Integers(2), "num_labels"),
        (release.subwords(), "pieces"),
        (tad.Statistics(np.zeros(2), np.ones(2)), "mean std"),
    ]:
        assert [name for name in names.split() if not hasattr(thing, name)] == []
    keys = {"audio", "id", "text", "index", "start", "num_samples", "sample_rate", "channel"}
    assert corpus.dataset().element_spec.keys() >= keys
