"""Classify audio files with an exported graph: serve.py GRAPH AUDIO... --classes NAME...

This needs soundfile and the graph's own runtime, and not tfaudio_data.
"""

import argparse
import json
from pathlib import Path

import soundfile

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("graph", type=Path)
parser.add_argument("audio", nargs="+")
parser.add_argument("--classes", nargs="+", required=True)
args = parser.parse_args()
settings = json.loads(
    (args.graph / "settings.json" if args.graph.is_dir() else Path(f"{args.graph}.json")).read_bytes()
)

if settings["format"] == "onnx":
    import onnxruntime

    session = onnxruntime.InferenceSession(args.graph)

    def run(**inputs):
        return {"logits": session.run(["logits"], inputs)[0]}
else:
    import tensorflow as tf

    if settings["format"] == "tflite":
        run = tf.lite.Interpreter(str(args.graph)).get_signature_runner("serving_default")
    else:
        model = tf.saved_model.load(args.graph)  # which owns the weights
        run = model.signatures["serving_default"]

for path in args.audio:
    samples, rate = soundfile.read(path, dtype="float32", always_2d=True)
    if rate != settings["input_rate"]:
        parser.error(f"{path} has {rate} Hz, not {settings['input_rate']}. Export with input_rate={rate}.")
    logits = list(run(waveform=samples.mean(axis=1)[None])["logits"][0])
    print(f"{path}: {args.classes[logits.index(max(logits))]}")
