"""Turn a column of labels into names and codes, merging different spellings of one name."""

import re
from collections import Counter
from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tameshi.core.errors import InputError
from tameshi.core.values import MAX_ARMS
from tameshi.logs.vocabulary import normalize_text


def encode_labels(
    codes: Any, texts: Any, option: str, *, sort: bool, known: Collection[str] = ()
) -> tuple[list[str], NDArray[np.intp], list[str]]:
    """The names, each text's index into them, and the spellings that were merged into another.

    Names are in natural order if `sort`, and else in order of first appearance in `codes`.
    """
    used = pd.unique(codes)
    if len(used) > MAX_ARMS:
        raise InputError(f"has over {MAX_ARMS:,} different values; name another column", option)
    known_counts = Counter(map(_get_key, known))
    known_names = {_get_key(name): name for name in known if known_counts[_get_key(name)] == 1}
    spellings: dict[str, list[int]] = {}
    for code in used.tolist():
        key = _get_key(text := texts[code])
        key = text if known_counts[key] > 1 else known_names.get(key, key)
        spellings.setdefault(key, []).append(code)
    names, merged, indices = [], [], np.zeros(len(texts), np.intp)
    counts = np.bincount(codes % len(texts)) if len(spellings) < len(used) else np.ones(len(texts))
    for index, key in enumerate(sorted(spellings, key=_get_sort_key) if sort else spellings):
        indices[spellings[key]] = index
        commonest = texts[max(spellings[key], key=counts.__getitem__)]
        names.append(key if key in known else join_lines(commonest))
        merged += sorted({join_lines(text) for text in texts[spellings[key]]} - {names[-1]})
    return names, indices, merged


def join_lines(name: str) -> str:
    return re.sub(r" *[\r\n]+ *", " ", name)


def _get_key(name: str) -> str:
    return " ".join(normalize_text(name).split())


def _get_sort_key(name: str) -> list[Any]:
    parts = re.split(r"([0-9]+)", name)
    return [int(part[:99]) if index % 2 else part for index, part in enumerate(parts)]
