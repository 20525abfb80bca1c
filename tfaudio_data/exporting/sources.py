"""From the arguments of `export` to the graph that they stand for."""

from bisect import bisect_left
from collections.abc import Iterable
from typing import Any

import keras

from ..frontends.base import FrontEnd
from ..frontends.function import FunctionFrontEnd
from ..frontends.names import front_end as find_front_end
from ..pipeline.pipeline import Pipeline
from .graph import Clip, Graph
from .models import Model
from .streaming import StreamingGraph
from .wav import WavGraph

_FIXED_CROPS = ("FixedLength", "CenterCrop")


def _of_pipeline(pipeline: Pipeline) -> FrontEnd | None:
    if names := pipeline._steps.python_names:
        raise ValueError(
            f"The pipeline holds the Python augmentation {', '.join(names)}, and a graph cannot be exported with "
            "Python in it. Serving needs no augmentation: export pipeline.features, or a pipeline without it."
        )
    if isinstance(pipeline.features, str):
        raise ValueError('The pipeline reads features="stored", so it has no front end. Name the one that made them.')
    if not isinstance(channel := pipeline._settings.content.channel, int | None):
        raise ValueError(
            f"The pipeline has channel={channel!r}, but a graph takes one channel. Export pipeline.features, and give "
            "it the channels as rows."
        )
    return pipeline.features


def _parts(source: Any, keras_model: Any) -> tuple[FrontEnd | None, Model | None, int | None]:
    """The front end, the model, and the rate that the first of them takes."""
    front_end, rate = None, None
    if isinstance(source, keras.Model):
        if keras_model is not None:
            raise ValueError("With model=, the first argument must be the front end or the pipeline that feeds it.")
        keras_model = source
    elif isinstance(source, Pipeline):
        front_end, rate = _of_pipeline(source), source.sample_rate
    else:
        front_end = find_front_end(source)
        rate = front_end.sample_rate
    if keras_model is None:
        if front_end is None:
            raise ValueError("The pipeline gives waveforms, so there is nothing to export. Pass features= or model=.")
        return front_end, None, rate

    model = Model(keras_model)
    if front_end and not model.takes(front_end.frame_shape):
        given = ", ".join(map(str, ["batch", "frames", *front_end.frame_shape]))
        raise ValueError(
            f"{model.name} takes the shape {model.shape}, but the front end gives [{given}]. A model that takes "
            "waveforms is exported alone: export(model, path)."
        )
    if not front_end and not model.takes(()):
        raise ValueError(
            f"{model.name} takes features of the shape {model.shape}. Name the front end or the pipeline that "
            "makes them: export(pipeline, path, model=model)."
        )
    own_rate = model.front_end.sample_rate if model.front_end else rate
    if rate not in (None, own_rate):
        raise ValueError(f"{model.name} has a front end for {own_rate} Hz, but the pipeline gives {rate} Hz.")
    return front_end, model, own_rate


def _clip(source: Any, front_end: FrontEnd | None, model: Model) -> Clip | None:
    """The pipeline's crop where the model depends on it, and else the lengths that give the model's frames."""
    frames, frames_for = model.shape[1], front_end.frames_for if front_end else int
    augment: Any = source.augment if isinstance(source, Pipeline) else ()
    for crop in reversed(augment):
        short = getattr(crop, "short", "pad")
        if crop.type_name in (_FIXED_CROPS if frames is None else (*_FIXED_CROPS, "RandomCrop")):
            size = round(crop.seconds * source.sample_rate)
            if frames in (None, frames_for(size)):
                shortest = 0 if short == "keep" and frames is None else size
                return Clip(shortest, size, crop.type_name == "CenterCrop", short == "repeat")
    if frames is None:
        return None
    shortest, too_long = (bisect_left(range(2**30), count, key=frames_for) for count in (frames, frames + 1))
    if shortest == too_long:
        raise ValueError(f"{model.name} takes {frames} frames, which {front_end!r} gives for no length of audio.")
    return Clip(shortest, too_long - 1)


def _names(names: Any) -> tuple[str, ...]:
    listed = getattr(names, "names", names)
    if isinstance(listed, str | bytes | set | dict) or not isinstance(listed, Iterable):
        raise ValueError(f"names must be Classes, or a list in the order of the model's scores, but is {names!r}.")
    return tuple(name.decode() if isinstance(name, bytes) else str(name) for name in listed)


def graph_for(
    source: Any, keras_model: Any, kind: type[Graph], *, input_rate: int | None, lengths: bool, names: Any, loops: bool
) -> Graph:
    """`loops` is whether the format has them. A function is applied row by row, so without them there is one row."""
    front_end, model, rate = _parts(source, keras_model)
    if lengths and model and not front_end and not model.takes_lengths:
        raise ValueError(f"lengths=True needs a model with an input for them, and {model.name} has none.")
    if not rate and (input_rate or kind is WavGraph):
        raise ValueError(
            f"{'input_rate' if input_rate else 'A WAV file'} needs the model's own rate. Name its pipeline: "
            "export(pipeline, path, model=model)."
        )
    if names is not None and not model:
        raise ValueError("names needs a model whose scores they name. Pass model=.")
    by_row = isinstance(front_end or (model and model.front_end), FunctionFrontEnd) and not loops
    rows = model.shape[0] if model else None
    if (by_row or kind is WavGraph) and (rows := rows or 1) != 1:
        raise ValueError(f"This graph takes one row at a time, but the model fixes its batch size to {rows}.")

    fields: dict[str, Any] = {"names": () if names is None else _names(names)}
    if model and model.shape[1] and not front_end and kind is Graph and input_rate in (None, rate):
        fields["num_samples"] = model.shape[1]
    elif model and kind is not StreamingGraph:
        fields["clip"] = _clip(source, front_end, model)
    if kind is WavGraph and isinstance(source, Pipeline):
        fields["channel"] = source._settings.content.channel
    fields |= {"sample_rate": rate, "input_rate": input_rate or rate}
    return kind(front_end=front_end, model=model, lengths=lengths, rows=rows, **fields)
