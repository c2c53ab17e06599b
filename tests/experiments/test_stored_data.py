"""Files saved by each release load intact, and saved live agents make the same next choices."""

import json
from pathlib import Path

import pytest
from released.create_fixtures import SAVED_AT_STEP, STEPS, hash_variables, play_agent

import tameshi as tm

EXPECTED = {
    path.parent: json.loads(path.read_bytes())
    for path in sorted(Path(__file__).parents[1].glob("released/*/expected.json"))
}


def parametrize_files(section, suffix):
    cases = [
        pytest.param(directory / f"{name}{suffix}", expected, id=f"{directory.name}/{name}")
        for directory, sections in EXPECTED.items()
        for name, expected in sections[section].items()
    ]
    assert cases
    return pytest.mark.parametrize(("path", "expected"), cases)


@parametrize_files("results", ".nc")
def test_a_saved_result_loads_intact(path, expected, tmp_path):
    result = tm.load(path)
    assert hash_variables(result) == expected
    result.report(tmp_path / "report.html")
    assert result.summary().index[0] in (tmp_path / "report.html").read_text("utf-8")
    result.save(tmp_path / "again.nc")
    assert tm.load(tmp_path / "again.nc") == result


@parametrize_files("agents", ".json")
def test_a_saved_agent_continues(path, expected):
    agent = tm.LiveAgent.from_json(tm.LiveAgent.load(path).to_json())  # through the current format
    assert agent.summary().to_dict("list") == expected["summary"]
    choices = play_agent(agent, [*expected["pending"]], STEPS - SAVED_AT_STEP)
    assert choices == expected["next_choices"]
