# SPDX-License-Identifier: MIT
"""Digests and abnormal values, computed by PyTorch on a tensor's own device.

They equal those that src/inproc/tracer/operators/strided.c gives for a tensor on the host.
"""
from __future__ import annotations

import math
import struct
from collections.abc import Iterator
from typing import Any

import torch

from . import tracer

SUMMARY_WORDS = 10  # in a struct tensor_summary
CHUNK_WORDS = 1 << 20
SEARCH_ELEMENTS = 1 << 24  # bounds the temporary tensors
GOLDEN = 0x9e3779b97f4a7c15
MIXER = 0xbf58476d1ce4e5b9
WORD_TYPES = {1: torch.int8, 2: torch.int16, 4: torch.int32, 8: torch.int32}

_weights: dict[Any, Any] = {}
_pack_double, _unpack_word = struct.Struct("d").pack, struct.Struct("q").unpack


def signed(number: int) -> int:
    return (number + (1 << 63)) % (1 << 64) - (1 << 63)


def bits_of(number: float) -> int:
    bits: int = _unpack_word(_pack_double(number))[0]
    return bits


def weights_on(device: Any) -> Any:
    if device not in _weights:
        spread = torch.arange(1, CHUNK_WORDS + 1, dtype=torch.int64, device=device) * signed(GOLDEN)
        weights = (spread ^ (spread >> 32 & 0xffffffff)) * signed(MIXER) | 1
        weights[0].item()  # they are complete before another stream uses them
        _weights[device] = weights
    return _weights[device]


def partial_sums(tensor: Any) -> list[Any]:
    flat = tensor.contiguous().as_strided((tensor.numel(), ), (1, ))
    words, weights = flat.view(WORD_TYPES[tensor.element_size()]), weights_on(tensor.device)
    return [(chunk * weights[:len(chunk)]).sum() for chunk in words.split(CHUNK_WORDS)]


def comparable(tensor: Any) -> Any:
    """Types of 8 bits have no arithmetic, and older versions lack some for those of 16."""
    is_limited = tensor.element_size() == 1 or (tensor.element_size() == 2 and tensor.is_cpu)
    return tensor.float() if is_limited else tensor


def fetch(scalars: list[Any]) -> Iterator[Any]:
    """Their values, with one transfer for each device and type."""
    groups: dict[Any, list[Any]] = {}
    for scalar in scalars:
        groups.setdefault((scalar.device, scalar.dtype), []).append(scalar)
    values = {key: iter(torch.stack(group).tolist()) for key, group in groups.items()}
    return (next(values[scalar.device, scalar.dtype]) for scalar in scalars)


def tally(tensor: Any) -> list[int]:
    """The first large value, and then the count and the first index of each class."""
    words = [0] * (SUMMARY_WORDS - 1)
    for number, chunk in enumerate(tensor.reshape(-1).split(SEARCH_ELEMENTS)):
        chunk = comparable(chunk)
        masks = {3: chunk == -math.inf, 5: chunk == math.inf, 7: chunk.isnan()}
        if tracer.ABOVE:
            masks[1] = (chunk.double().abs() > tracer.ABOVE) & chunk.isfinite()
        for (at, mask), count in zip(masks.items(), fetch([m.sum() for m in masks.values()])):
            if count and not words[at]:
                first = int(mask.view(torch.uint8).argmax())
                words[at + 1] = number * SEARCH_ELEMENTS + first
                words[0] = bits_of(float(chunk[first])) if at == 1 else words[0]
            words[at] += count
    return words


def summarise(tensors: list[Any]) -> list[list[int]]:
    """A summary of each tensor, which is strided, not complex and not empty."""
    hashes, scans = tracer.TASKS & tracer.HASHES, tracer.TASKS & tracer.SCANS
    sums = [partial_sums(tensor) if hashes else [] for tensor in tensors]
    bounds = [list(torch.aminmax(comparable(tensor))) if scans and tensor.is_floating_point()
              else [] for tensor in tensors]
    values = fetch([scalar for pair in zip(sums, bounds) for part in pair for scalar in part])
    summaries = []
    for tensor, own_sums, own_bounds in zip(tensors, sums, bounds):
        digest = 0
        for _ in own_sums:
            digest = signed(digest * MIXER + next(values))
        magnitudes = [abs(next(values)) for _ in own_bounds]
        is_ordinary = all(math.isfinite(each) and each <= (tracer.ABOVE or math.inf)
                          for each in magnitudes)
        summaries.append([digest, *([0] * (SUMMARY_WORDS - 1) if is_ordinary else tally(tensor))])
    return summaries
