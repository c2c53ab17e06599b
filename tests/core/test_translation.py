import ast
import re
from pathlib import Path
from string import Formatter

from babel.messages.extract import extract_from_dir

import tameshi as tm
from tameshi.core.translation import get_translator, load_catalogue, translate_error

SOURCE = Path(tm.__file__).parent
EXTRACTORS = [("**.py", "python"), ("**.html", "jinja2.ext:babel_extract")]


def get_fields(phrase):
    return {re.split(r"\W", field)[0] for _, field, _, _ in Formatter().parse(phrase) if field}


def test_every_extracted_phrase_has_its_japanese():
    keywords = dict.fromkeys(["translate", "mark_translatable"])
    phrases = {each[2] for each in extract_from_dir(SOURCE, EXTRACTORS, keywords=keywords)}
    assert len(phrases) > 200
    assert phrases - load_catalogue("ja").keys() == set()


def test_a_translation_uses_only_the_fields_of_its_phrase():
    assert load_catalogue("ja")
    for phrase, japanese in load_catalogue("ja").items():
        assert japanese
        assert get_fields(japanese) <= get_fields(phrase)


def test_a_users_text_passes_through(missing_phrases):
    assert get_translator("ja")("My {own} label") == "My {own} label"
    assert missing_phrases.pop() == "My {own} label"


def test_a_count_of_one_is_singular():
    assert get_translator("en")("{runs:,} runs", runs=1) == "1 run"


def test_a_validation_error_keeps_its_values():
    assert (
        translate_error("should be less than 2 (got 3)", "ja")
        == "2 より小さくしてください（入力：3）"
    )
    assert translate_error("is unusual", "ja") == "is unusual"


def test_every_literal_phrase_is_given_its_fields():
    calls = [
        node
        for path in SOURCE.rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text("utf-8")))
        if isinstance(node, ast.Call) and getattr(node.func, "id", "") == "translate"
    ]
    literal_calls = [each for each in calls if isinstance(each.args[0], ast.Constant)]
    assert len(literal_calls) > 200
    for call in literal_calls:
        keywords = {each.arg for each in call.keywords}  # None stands for **fields
        assert None in keywords or get_fields(call.args[0].value) <= keywords
