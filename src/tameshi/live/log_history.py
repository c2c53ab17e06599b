"""Detect a log without tickets that was already applied, even if rows were appended since."""

import hashlib
from collections.abc import Iterable

type LogDigest = tuple[int, str]
"""The length and SHA-256 of a log's bytes, or of its serialized events."""


def compute_digest(content: bytes) -> LogDigest:
    return len(content), hashlib.sha256(content).hexdigest()


def starts_with_any(content: bytes, digests: Iterable[LogDigest]) -> bool:
    """Whether the bytes behind any of `digests` are a prefix of `content`."""
    prefix, hashed_length = hashlib.sha256(), 0
    for length, expected in sorted(digests):
        prefix.update(memoryview(content)[hashed_length:length])
        hashed_length = length
        if prefix.hexdigest() == expected:
            return True
    return False
