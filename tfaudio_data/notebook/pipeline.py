"""A pipeline as its settings, and one of its batches as a picture."""

import dataclasses
import inspect
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from .. import arguments
from ..pipeline.pipeline import Pipeline
from ..pipeline.settings import lengths_key
from . import drawing, markup


def _told(target: Any) -> str:
    settings = (f"{name}={value!r:.80}" for name, value in target.get_config().items() if name != "type")
    return f"{type(target).__name__}({', '.join(settings)})"


def _settings(pipeline: Pipeline) -> Iterator[tuple[str, Any]]:
    """Those that are in effect, a line for each augmentation and each target."""
    public = inspect.signature(Pipeline).parameters
    for group in pipeline._settings:
        for field in (field for field in dataclasses.fields(group) if field.name in public):
            value = getattr(group, field.name)
            if field.name == "labels":
                yield from (
                    (name if name == "labels" else f"labels: {name}", _told(each)) for name, each in value.items()
                )
            elif field.name == "augment":
                yield from (("augment", each) for each in value)
            elif value is not None:
                yield field.name, value


def pipeline_html(pipeline: Pipeline) -> str:
    title = (
        f"Pipeline: {pipeline.num_utterances} utterances in {pipeline.steps_per_epoch} steps, "
        f"{len(pipeline.boundaries)} buckets, {len(pipeline.skipped)} skipped"
    )
    keys = [(name, each.dtype.name, list(each.shape)) for name, each in pipeline.epoch(0).element_spec.items()]
    tables = markup.table(_settings(pipeline), ["setting", "value"]), markup.table(keys, ["key", "type", "shape"])
    return markup.page(title, *tables)


class _Panel(NamedTuple):
    title: str
    values: np.ndarray  # [samples] or [frames, bins]
    names: list[str] | None  # of the bins, if they are classes
    width: float  # of the row: seconds, or its input's frames


def _are_tags(target: Any, value: np.ndarray) -> bool:
    return value.dtype.kind == "f" and hasattr(target, "names") and value.shape == (len(target.names),)


def _in_words(target: Any, value: np.ndarray) -> str:
    if _are_tags(target, value):
        names = target.names
        return ", ".join(names[i] + f" ({value[i]:.2f})" * bool(value[i] != 1) for i in np.flatnonzero(value))
    return str(target.decode(value)) if hasattr(target, "decode") else np.array2string(value, precision=3, threshold=20)


def _timed(name: str, target: Any, value: np.ndarray, width: float) -> _Panel:
    if (names := getattr(target, "names", None)) is None or value.shape[1:] != (len(names),):
        return _Panel(name, value, None, width)
    active = np.sort(np.argsort(-value.sum(axis=0), kind="stable")[: drawing.MAX_LINES])[::-1]
    return _Panel(name, value[:, active], [names[i] for i in active], width)


def _panels_of(pipeline: Pipeline, row: dict[str, np.ndarray]) -> list[_Panel]:
    """The input under the labels in words, then each target that has a time line."""
    length = int(row["input_lengths"])
    width = length / pipeline.sample_rate if row["inputs"].ndim == 1 else length
    title, timed = [pipeline.corpus._index.strings("id", [row["index"]])[0]], []
    for name, target in pipeline._settings.content.labels.items():
        value = row[name][: row[lengths_key(name)]] if lengths_key(name) in row and row[name].ndim else row[name]
        if getattr(target, "timed", False) and not _are_tags(target, row[name]):
            timed.append(_timed(name, target, value, width))
        else:
            title.append(f"{name}: {_in_words(target, value if getattr(target, 'is_sequence', False) else row[name])}")
    return [_Panel("   ".join(title), row["inputs"][:length], None, width), *timed]


def _draw(axes: Any, panel: _Panel) -> None:
    values = panel.values[..., 0] if panel.values.ndim > 2 else panel.values  # the first channel
    axes.set_title(markup.shortened(panel.title, 150), loc="left", **drawing.AS_TEXT)
    if not len(values):
        return
    if panel.names is not None:
        options = {"cmap": "Blues", "vmin": 0, "vmax": 1, "interpolation": "nearest"}
        drawing.image(axes, values, panel.width, len(panel.names), **options)
        drawing.name_lines(axes, panel.names)
    elif values.ndim == 2:
        drawing.image(axes, values, panel.width, values.shape[1], cmap="magma")
    else:
        drawing.waveform(axes, values, panel.width)


def plot_batch(pipeline: Pipeline, epoch: int, step: int, max_rows: int) -> Any:
    step, max_rows = (
        arguments.integer("step", step, 0, pipeline.steps_per_epoch - 1),
        arguments.integer("max_rows", max_rows, 1, 64),
    )
    batch = next(pipeline.epoch(epoch, step).as_numpy_iterator())
    rows = [{key: values[i] for key, values in batch.items()} for i in np.flatnonzero(batch["weight"])[:max_rows]]
    if not rows:
        raise ValueError(f"Step {step} of epoch {epoch} holds only filler. Choose another.")
    if pipeline.features is None:
        rows = [row | {"inputs": row["inputs"].reshape(len(row["inputs"]), -1)[:, 0]} for row in rows]
    panels = [panel for row in rows for panel in _panels_of(pipeline, row)]
    figure, axes = drawing.panels([1.1 if each.names is None else 0.18 * len(each.names) for each in panels])
    for each, panel in zip(axes, panels, strict=True):
        _draw(each, panel)
        each.set_xlim(0, max(panel.width for panel in panels))
    axes[-1].set_xlabel("seconds" if rows[0]["inputs"].ndim == 1 else "frames")
    return figure
