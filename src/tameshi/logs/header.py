"""Find a table's header, below any title."""

import re
from collections import Counter
from itertools import zip_longest

from tameshi.core.errors import InputError
from tameshi.logs.numbers import is_number, parse_number
from tameshi.logs.options import LogOptions
from tameshi.logs.vocabulary import BOOLEANS, classify_heading, normalize_text

_MAX_TITLE_ROWS = 50


def find_header(rows: list[list[str]], options: LogOptions) -> tuple[list[str], int, bool]:
    """The column names, the number of rows before the data, and whether there is a header."""
    indices = [index for index, row in enumerate(rows) if any(row) and not _is_comment(row)]
    if not indices:
        raise InputError("is empty")
    filled = [rows[index] for index in indices]
    width = Counter(sum(map(bool, row)) for row in filled[-200:]).most_common(1)[0][0]
    named = [options.arm, options.reward, options.trials, *(options.columns or ())]
    expected = {normalize_text(name) for name in named if name}
    scores, value_count = [], 0
    for index, row in enumerate(filled[:_MAX_TITLE_ROWS]):
        below = filled[index + 1 : index + 20]
        words = _get_words(row, below)
        is_all_words = len(words) == sum(map(bool, row)) >= max(width - 1, 2)
        is_possible = is_all_words and value_count < 9 and len(set(words)) > 1
        has_numbers = [any(map(is_number, each)) for each in below[:2]] or [True]
        scores.append(
            (
                bool(expected)
                and expected <= set(map(normalize_text, words))
                and len(words) >= min(width, 2),
                is_all_words and len({classify_heading(word).role for word in words} - {""}) > 1,
                is_possible and has_numbers[0] and len(set(words)) == len(words),
                is_possible and any(has_numbers),
            )
        )
        value_count += sum(map(bool, row)) - len(words)
    if any(max(scores)):
        names, skipped = _join_header_rows(rows, indices[scores.index(max(scores))])
        return names, skipped, True
    first = next((index for index in indices if sum(map(bool, rows[index])) >= width), indices[0])
    row = rows[first]
    if width == 1:  # the last line of text before the first number
        numeric = (i for i in indices if not _get_words(rows[i], rows[i + 1 : i + 20]))
        start = next(numeric, first + 1)
        if above := [index for index in indices if index < start]:
            return rows[above[-1]], above[-1] + 1, True
    if _is_consecutive([cell for cell in row if cell], min_length=3):
        return row, first + 1, True
    return [str(column + 1) for column in range(len(row))], first, False


def _is_comment(row: list[str]) -> bool:
    return row[0].startswith("#") and not any(row[1:])


def _get_words(row: list[str], below: list[list[str]]) -> list[str]:
    """The cells that could be headings. Yes, no, 0 and 1 are, above cells of another kind."""
    columns = list(zip_longest(row, *below, fillvalue=""))[: len(row)]
    numerals = [
        column for column in columns if re.search(r"\d", column[0]) and is_number(column[0])
    ]
    is_crosstab = _is_consecutive([column[0] for column in numerals], min_length=2) and (
        classify_heading(row[0]).role in ("arm", "reward")
        or any(cell.isdecimal() and len(cell) > 1 for column in numerals for cell in column[1:])
    )

    def is_word(cell: str, *cells_below: str) -> bool:
        if normalize_text(cell) in BOOLEANS:
            is_short = len(cell) <= 2 and cell.isascii()  # y, n and no
            is_role = classify_heading(cell).role and (
                cell not in cells_below or (len(row) > 1 and classify_heading(row[0]).role)
            )
            has_booleans = any(normalize_text(each) in BOOLEANS for each in cells_below)
            return bool(is_short or is_role) or not has_booleans
        return not is_number(cell) or (is_crosstab and not is_number(row[0]))

    return [column[0] for column in columns if column[0] and is_word(*column)]


def _is_consecutive(cells: list[str], min_length: int) -> bool:
    """Whether the cells are 0, 1, 2… or 1, 2, 3…, or else 1, 0."""
    sequences = (list(range(first, first + len(cells))) for first in (0, 1))
    numbers = [parse_number(cell, "point") for cell in cells]
    return len(cells) >= min_length and numbers in (*sequences, [1, 0])


def _join_header_rows(rows: list[list[str]], index: int) -> tuple[list[str], int]:
    """A pivot table may head its columns in two rows, and name its index in a row of its own."""
    names, end = rows[index], index + 1
    for top in (index - 1, index):
        if top < 0 or top + 1 >= len(rows):
            continue
        upper, lower = rows[top], rows[top + 1]
        labels = [cell for cell in lower if cell]
        groups = [next(filter(None, upper[column::-1]), "") for column in range(len(upper))]
        pairs = zip_longest(groups, lower, fillvalue="")
        joined = [" ".join(dict.fromkeys(pair)).strip() for pair in pairs]
        has_repeats = len(set(labels)) <= len(labels) - 2
        is_text = len(_get_words(lower, rows[top + 2 : top + 4])) == len(labels)
        is_grouped = len(set(filter(None, upper))) < len(labels)
        if has_repeats and is_grouped and is_text and len(set(joined)) == len(joined):
            names, end = joined, top + 2
            break
    following = rows[end] if end < len(rows) else []
    is_pivot = names is not rows[index] or any(map(is_number, names))
    if is_pivot and len(following) > 1 and following[0] and not any(following[1:]):
        return [following[0], *names[1:]], end + 1
    return names, end
