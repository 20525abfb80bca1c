"""The names, arguments and flags that the manual shows, as JSON can hold them."""

import argparse
import inspect
from contextlib import suppress
from functools import reduce
from unittest import mock

import tfaudio_data as tad
from tfaudio_data.cli import main

WAVEFORM_AUGMENTATIONS = "Speed Gain Noise Reverb TimeStretch PitchShift RandomCrop PythonAugmentation"
MEMBERS = {
    "Pipeline": "epoch stream batch_indices shares state resume fit_args keras_dataset predict",
    "DistributedPipeline": "epoch",
    "Corpus": "field filter split dataset __add__ __iter__ __len__",
    "Utterance": "samples features",
    "Characters": "from_corpus encode decode decode_ctc get_config __len__",
    "Subwords": "from_corpus encode decode decode_ctc get_config __len__ save",
    "Classes": "from_corpus encode decode get_config __len__",
    "Integers": "from_corpus encode get_config __len__",
    "FrontEnd": "__call__ batch num_frames stock_batch get_config",
    "Statistics": "from_pipeline save",
    "FileCache": "local",
    "testing.TestCase": "make_corpus write_corpus",
    **dict.fromkeys([*WAVEFORM_AUGMENTATIONS.split(), "SpecAugment"], "__call__"),
}
NOT_BUILT_BY_USERS = ("Corpus", "Mixture", "Utterance", "CorpusError", "CorpusWarning", "ExportError")
COMMANDS = "inspect,index,verify,pack,buckets,profile,stats,export,serve dispatcher,serve worker"
DEFAULT_BY_MACHINE = ("--host", "--threads")


def find(name):
    return reduce(getattr, name.split("."), tad)


def signature(name):
    """The arguments that may be passed by position, in order, and the default of each argument that has a name."""
    if not callable(find(name)) or name in NOT_BUILT_BY_USERS:
        return {"positional": [], "defaults": {}}
    named = [
        parameter
        for parameter in inspect.signature(find(name)).parameters.values()
        if parameter.name != "self" and parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
    ]
    return {
        "positional": [p.name for p in named if p.kind != p.KEYWORD_ONLY],
        "defaults": {p.name: "required" if p.default is p.empty else repr(p.default) for p in named},
    }


def signatures():
    names = [*tad.__all__, *(f"testing.{name}" for name in tad.testing.__all__)]
    names += [f"{owner}.{member}" for owner, members in MEMBERS.items() for member in members.split()]
    names += [
        f"testing.TestCase.assert{n[7:].title().replace('_', '')}" for n in dir(tad.testing) if n[:7] == "assert_"
    ]
    return {name: signature(name) for name in names}


def command(words):
    """What the parser that answers `--help` takes."""
    with mock.patch.object(argparse.ArgumentParser, "print_help", autospec=True) as shown, suppress(SystemExit):
        main([*words.split(), "--help"])
    actions = shown.call_args.args[0]._actions
    return {
        "positional": [action.nargs for action in actions if not action.option_strings],
        "flags": {
            flag: {
                "nargs": action.nargs,
                "required": action.required,
                "default": None if flag in DEFAULT_BY_MACHINE else repr(action.default),
                "choices": sorted(action.choices or ()),
            }
            for action in actions
            for flag in action.option_strings
            if action.dest != "help"
        },
    }


def commands():
    return {words: command(words) for words in COMMANDS.split(",")}
