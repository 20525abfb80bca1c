"""Writes the legal FLAC that encoders never do: variable blocks, escaped partitions, any depth and predictor."""

import numpy as np

FIXED = [[], [1], [2, -1], [3, -3, 1], [4, -6, 4, -1]]


def bits(value, count):
    return format(value & (1 << count) - 1, f"0{count}b") if count else ""


def to_bytes(text):
    text += "0" * (-len(text) % 8)
    return int(text, 2).to_bytes(len(text) // 8, "big")


def crc(data, polynomial, width):
    value = 0
    for byte in data:
        value ^= byte << width - 8
        for _ in range(8):
            value = (value << 1 ^ polynomial * (value >> width - 1)) & (1 << width) - 1
    return value.to_bytes(width // 8, "big")


def partition(residuals, rng):
    folded = [2 * r if r >= 0 else -2 * r - 1 for r in residuals]
    width = max(folded, default=0).bit_length()
    if rng.random() < 0.3:
        return "11111" + bits(width, 5) + "".join(bits(r, width) for r in residuals)
    k = max(0, width - int(rng.integers(1, 9)))
    return bits(k, 5) + "".join("0" * (f >> k) + "1" + bits(f, k) for f in folded)


def subframe(samples, depth, rng, max_order=32):
    wasted = min(((s & -s).bit_length() - 1 for s in samples if s), default=0)
    samples, depth = [s >> wasted for s in samples], depth - wasted
    flag = "1" + "0" * (wasted - 1) + "1" if wasted else "0"
    if len(set(samples)) == 1:
        return "0000000" + flag + bits(samples[0], depth)
    if rng.random() < 0.3:
        coefficients, shift = FIXED[rng.integers(5)], 0
        kind, predictor = 8 + len(coefficients), ""
    else:
        shift = int(rng.integers(16))
        top = 2 ** min(shift + 1, 14)
        coefficients = rng.integers(-top, top, rng.integers(1, max_order + 1)).tolist()
        kind, predictor = 31 + len(coefficients), "1110" + bits(shift, 5) + "".join(bits(c, 15) for c in coefficients)
    order = len(coefficients)
    residuals = [
        samples[i] - (sum(c * samples[i - 1 - j] for j, c in enumerate(coefficients)) >> shift)
        for i in range(order, len(samples))
    ]
    if not residuals or max(map(abs, residuals)) >= 2**30 or rng.random() < 0.1:
        return "0000001" + flag + "".join(bits(s, depth) for s in samples)
    half = len(samples) // 2 - order
    parts = [residuals[:half], residuals[half:]] if len(samples) % 2 == 0 and half > 0 else [residuals]
    head = bits(kind, 7) + flag + "".join(bits(s, depth) for s in samples[:order]) + predictor
    return head + "01" + bits(len(parts) - 1, 4) + "".join(partition(part, rng) for part in parts)


def write_flac(samples, depth, seed=0, rate=16000, subframe=subframe):
    """`samples` are integers, [samples, channels]."""
    rng, (total, channels) = np.random.default_rng(seed), samples.shape
    info = bits(16, 16) + bits(400, 16) + bits(0, 48) + bits(rate, 20) + bits(channels - 1, 3) + bits(depth - 1, 5)
    data, start = b"fLaC\x80\0\0\x22" + to_bytes(info + bits(total, 36)) + bytes(16), 0
    while start < total:
        block = samples[start : start + rng.integers(16, 400)].T.astype(np.int64)
        layout, depths = channels - 1, [depth] * channels
        if channels == 2 and (layout := int(rng.choice([1, 8, 9, 10]))) > 1:
            left, right = block
            block = {8: [left, left - right], 9: [left - right, right], 10: [left + right >> 1, left - right]}[layout]
            depths[layout != 9] += 1
        header = to_bytes("1111111111111001" + "0111" + "0000" + bits(layout, 4) + "0000")
        header += chr(start).encode(errors="surrogatepass") + (len(block[0]) - 1).to_bytes(2, "big")
        body = "".join(subframe(channel.tolist(), d, rng) for channel, d in zip(block, depths, strict=True))
        frame = header + crc(header, 0x07, 8) + to_bytes(body)
        data += frame + crc(frame, 0x8005, 16)
        start += len(block[0])
    return data
