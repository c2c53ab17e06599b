import gc
import shlex
import sys

import matplotlib
import pytest
from hypothesis import settings
from matplotlib import pyplot

gc.set_threshold(100_000)  # compiling makes many objects, and little garbage
matplotlib.use("Agg")
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _isolate_catalogues():
    """A kind or figure that one test or test module defines is unknown to the next."""
    from tameshi.bandits.catalogue import POLICIES, PROBLEMS
    from tameshi.core.introspection import is_built_in
    from tameshi.figures import FIGURES
    from tameshi.mdp.catalogue import LEARNERS, MDPS

    for catalogue in (POLICIES, PROBLEMS, MDPS, LEARNERS):
        for kind in [kind for kind, each in catalogue.items() if not is_built_in(each)]:
            del catalogue[kind]
    figures = dict(FIGURES)
    yield
    FIGURES.clear()
    FIGURES.update(figures)


@pytest.fixture(autouse=True)
def _release_memory():
    yield
    pyplot.close("all")
    gc.collect()
    gc.freeze()  # the survivors are mostly compiled code, which takes seconds to traverse


@pytest.fixture(autouse=True)
def missing_phrases(monkeypatch):
    """Fails a test that asks for a translation which the catalogue lacks."""
    from tameshi.core import translation

    missing, look_up = [], translation._look_up

    def look_up_and_record(phrase, lang):
        if phrase and phrase not in translation.load_catalogue("ja") and lang == "ja":
            missing.append(phrase)
        return look_up(phrase, lang)

    monkeypatch.setattr(translation, "_look_up", look_up_and_record)
    yield missing
    assert not missing


@pytest.fixture
def tameshi(capsys, tmp_path, monkeypatch):
    """Runs a command in an empty directory, checks its exit status, and returns its output."""
    from tameshi.cli import main

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])

    def run(command, status=0):
        actual_status = main(shlex.split(command))
        out, err = capsys.readouterr()
        assert actual_status == status, err
        assert not (out if status else err)
        return err if status else out

    return run
