"""Translate phrases with the gettext catalogues in `locale/`."""

import re
from collections.abc import Callable, Iterable, Mapping
from functools import cache
from pathlib import Path
from typing import Any

from tameshi.core.errors import InputError

LANGUAGES = ("en", "ja")
Translate = Callable[..., str]
_MAX_LISTED_NAMES = 4
_PLURAL_COUNT = re.compile(r"(\{(\w+):,\} \w+)s\b")  # such as "{runs:,} runs"


@cache
def load_catalogue(lang: str, context: str | None = None) -> dict[str, str]:
    """The translations of one `msgctxt`. Reading the PO file needs no build step."""
    if lang == "en":
        return {}
    from babel.messages.pofile import read_po

    with (Path(__file__).parent / "locale" / f"{lang}.po").open("rb") as file:
        messages = [each for each in read_po(file) if each.id and each.context == context]
    return {str(each.id): str(each.string) for each in messages}


def get_translator(lang: str) -> Translate:
    """Return a function that translates a phrase, and formats it with its keyword arguments.

    A phrase that is not in the catalogue, such as a user's axis label, is left in its language.
    """
    if lang not in LANGUAGES:
        raise InputError(f"should be 'en' or 'ja' (got {lang!r})", "lang")

    def translate(phrase: str, **fields: Any) -> str:
        text = _look_up(phrase, lang)
        if fields and lang == "en":
            text = _PLURAL_COUNT.sub(lambda match: match[1 if fields[match[2]] == 1 else 0], text)
        return text.format(**fields) if fields else text

    return translate


def _look_up(phrase: str, lang: str) -> str:
    return load_catalogue(lang).get(phrase, phrase)


def mark_translatable(phrase: str) -> str:
    """Mark a phrase for Babel's extraction, where it is translated later."""
    return phrase


def translate_error(message: str, lang: str) -> str:
    """Translate common validation errors, which the catalogue holds as regular expressions."""
    for pattern, template in load_catalogue(lang, "validation pattern").items():
        if match := re.fullmatch(pattern + r"(?: \(got (?P<got>.*)\))?", message):
            value = (
                get_translator(lang)(" (got {value})", value=match["got"]) if match["got"] else ""
            )
            return match.expand(template) + value
    return message


_SIZE_PHRASES = {  # by (unit, whether there is one run)
    ("steps", True): mark_translatable("One run of {length:,} steps"),
    ("steps", False): mark_translatable("{runs:,} runs of {length:,} steps"),
    ("episodes", True): mark_translatable("One run of {length:,} episodes"),
    ("episodes", False): mark_translatable("{runs:,} runs of {length:,} episodes"),
}


def format_study_size(translate: Translate, experiment: Mapping[str, Any]) -> str:
    runs, unit = experiment["runs"], "steps" if "steps" in experiment else "episodes"
    parts = [translate(_SIZE_PHRASES[unit, runs == 1], runs=runs, length=experiment[unit])]
    if experiment.get("batch", 1) > 1:
        parts.append(translate("batches of {batch:,}", batch=experiment["batch"]))
    if experiment.get("delay"):
        parts.append(translate("delay {delay}", delay=format_delay(experiment["delay"])))
    return " · ".join(parts)


def format_delay(delay: Any) -> str:
    if isinstance(delay, int | float):
        return f"{delay:,.10g}"
    table = dict(delay if isinstance(delay, dict) else delay.describe())
    kind = table.pop("kind")
    return f"{kind} ({', '.join(f'{name}={value:,.10g}' for name, value in table.items())})"


def format_names(translate: Translate, names: Iterable[Any]) -> str:
    texts = [str(name) for name in names]
    shown = translate(", ").join(texts[:_MAX_LISTED_NAMES])
    omitted_count = len(texts) - _MAX_LISTED_NAMES
    return (
        shown + " " + translate("… and {count:,} more", count=omitted_count)
        if omitted_count > 0
        else shown
    )
