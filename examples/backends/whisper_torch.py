"""Fine-tune Whisper for a few steps in plain torch: whisper_torch.py CORPUS. Needs transformers."""

import argparse
import itertools

import torch
from transformers import AutoTokenizer, WhisperForConditionalGeneration

import tfaudio_data as tad

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("corpus")
parser.add_argument("--model", default="openai/whisper-tiny")
parser.add_argument("--language", default="en")
parser.add_argument("--steps", type=int, default=20)
parser.add_argument("--batch-size", type=int, default=4)
args = parser.parse_args()

tad.keep_off_gpu()
device = "cuda" if torch.cuda.is_available() else "cpu"
tokenizer = AutoTokenizer.from_pretrained(args.model, language=args.language, task="transcribe")
model = WhisperForConditionalGeneration.from_pretrained(args.model).to(device).train()
optimizer = torch.optim.AdamW(model.parameters(), lr=1e-5)

# The model's loss leaves out the label -100, and so padding and filler rows.
labels = tad.DecoderLabels(tad.Tokens(tokenizer), start=tokenizer.prefix_tokens, end=tokenizer.eos_token_id, pad=-100)
train = tad.Pipeline(
    tad.open_corpus(args.corpus),
    features=tad.WhisperLogMel(model.config.num_mel_bins, pad_seconds=30),
    labels=labels,
    max_seconds=30,
    max_label_length=model.config.max_target_positions,
    batch_size=args.batch_size,
    batch_seconds=30 * args.batch_size,
)

batches = (batch for epoch in itertools.count() for batch in train.batches(epoch, as_type="torch"))
for step, batch in enumerate(itertools.islice(batches, args.steps)):
    loss = model(batch["inputs"].mT.to(device), labels=batch["labels"].long().to(device)).loss
    loss.backward()
    optimizer.step()
    optimizer.zero_grad()
    print(f"step {step}: loss {loss.item():.4f}")
