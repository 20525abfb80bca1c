"""Write a front end, or a Keras model with it, as a graph that runs without this package."""

import argparse
import os
from pathlib import Path
from typing import Any

from ..corpus.opening import open_corpus
from ..exporting.formats import FORMATS, settings_path
from ..frontends.names import NAMES
from .front_end_options import add_front_end_arguments, chosen_front_end, front_end_options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    names = ", ".join(NAMES)
    parser.add_argument("name", metavar="NAME", help=f"{names}, a .json definition, or a .keras model of waveforms")
    parser.add_argument("out", metavar="OUT", help="the SavedModel's folder, or the TFLite or ONNX file")
    parser.add_argument("--format", type=str.lower, choices=FORMATS, help="default: by OUT's ending, else savedmodel")
    parser.add_argument("--input-rate", type=int, help="take waveforms at this rate, and resample them in the graph")
    parser.add_argument("--lengths", action="store_true", help="take padded batches with their lengths")
    parser.add_argument("--model", metavar="FILE", help="a .keras model that takes the features; gives its logits")
    parser.add_argument("--normalize", metavar="HOW", help='"utterance", or a file from `tfaudio-data stats`')
    parser.add_argument("--sample-rate", type=int, help="the rate that the features are made at (default: its own)")
    parser.add_argument("--input", choices=("waveform", "wav"), default="waveform", help="wav: the bytes of a file")
    parser.add_argument("--names", nargs="+", metavar="NAME", help="of the model's classes, in order; adds class_name")
    parser.add_argument("--streaming", action="store_true", help="take the signal in chunks, with a state")
    parser.add_argument("--quantize", choices=("int8",), help="for TFLite: the model in int8, the front end in float")
    parser.add_argument("--calibration", nargs="+", metavar="PATH", help="for --quantize: a corpus of typical audio")
    add_front_end_arguments(parser)


def _load_model(path: str) -> object:
    import keras

    try:
        return keras.models.load_model(path, compile=False)
    except TypeError as error:
        cause = str(error).rpartition("Exception encountered: ")[2].partition(" Make sure")[0]
        raise ValueError(f"{path}: {cause} Export a model with layers of your own by calling tad.export.") from None


def run(args: argparse.Namespace) -> None:
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    extra = {} if args.normalize is None else {"normalize": args.normalize}
    if not args.name.lower().endswith(".keras"):
        source: object = chosen_front_end(args.name, args, **extra)
    elif options := front_end_options(args) | extra:
        raise ValueError(f"{args.name} holds its own front end, so {', '.join(options)} cannot be set.")
    else:
        source = _load_model(args.name)
    from ..exporting.export import export
    from ..pipeline.pipeline import Pipeline

    model = _load_model(args.model) if args.model else None
    calibration = Pipeline(open_corpus(args.calibration), rank=0, num_ranks=1) if args.calibration else None
    options = {name: vars(args)[name] for name in ("input_rate", "lengths", "input", "names", "streaming", "quantize")}
    _report(args.out, export(source, args.out, args.format, model=model, calibration=calibration, **options))


def _report(out: str, record: dict[str, Any]) -> None:
    print(f"Wrote {out} ({record['format']}), and its settings to {settings_path(Path(out))}.")
    for side in ("inputs", "outputs"):
        for name, tensor in record[side].items():
            shape = ", ".join("any" if size is None else str(size) for size in tensor["shape"])
            rate = f" at {record['input_rate']} Hz" if name == "waveform" and record["input_rate"] else ""
            print(f"  {side[:-1]} {name}: {tensor['dtype']} [{shape}]{rate}")
    print(f"It agrees with training: the largest difference on the test signals is {record['max_difference']:.1e}.")
    if int8 := record["quantization"]:
        print(
            f"In int8 it has {int8['bytes']:,} bytes instead of {int8['float_bytes']:,}, and the same best class in "
            f"{int8['agreement']:.1%} of its outputs for {int8['utterances']} utterances."
        )
