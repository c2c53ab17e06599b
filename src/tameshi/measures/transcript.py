"""The first and last episodes of the first run, as text."""

from collections.abc import Iterator

import xarray as xr
from rich.cells import cell_len, set_cell_size

from tameshi.core.errors import InputError
from tameshi.core.translation import Translate


def format_transcript(
    data: xr.Dataset, row: int, episodes: int, max_steps: int, translate: Translate
) -> str:
    """Format `episodes` episodes from each end of the run of the learner at index `row`."""
    learner = data.isel(learner=row)
    max_episodes = learner.sizes["told"] // 2
    if not 1 <= episodes <= max_episodes:
        raise InputError(f"should be from 1 to {max_episodes} (got {episodes})", "episodes")
    lines = [f"{learner.learner.item()} · " + translate("Run {run}", run=0)]
    for index, number in enumerate(learner.told_episode.values):
        if number and (number <= episodes or number > int(data.episode[-1]) - episodes):
            lines += ["", *_format_episode(learner.isel(told=index), max_steps, translate)]
    return "\n".join(lines)


def _format_episode(episode: xr.Dataset, max_steps: int, translate: Translate) -> Iterator[str]:
    step_count = int(episode.told_steps)
    moves = episode.isel(move=slice(min(step_count, max_steps)))
    state_names, pairs = [*episode.state.values, *episode.ending.values], moves.move_pair.values
    columns = [
        [state_names[state] for state in episode.pair_state.values[pairs]],
        list(episode.action.values[episode.pair_action.values[pairs]]),
        [f"→ {state_names[state]}" for state in moves.move_next.values],
    ]
    widths = [max(map(cell_len, column), default=0) for column in columns]
    yield translate("Episode {number:,}", number=int(episode.told_episode))
    for *cells, reward in zip(*columns, moves.move_reward.values, strict=True):
        padded = map(set_cell_size, cells, widths, strict=True)
        yield f"  {'  '.join(padded)}  {_format_reward(reward):>6}"
    if omitted_count := step_count - len(pairs):
        yield "  " + translate("… and {count:,} more", count=omitted_count)
    if not episode.told_done:
        yield "  " + translate("cut short at the step limit")
    earned, total = (_format_reward(float(x)) for x in (episode.told_earned, episode.told_total))
    yield "  " + translate("return {earned}, running total {total}", earned=earned, total=total)


def _format_reward(reward: float) -> str:
    return f"{reward:+,.10g}" if reward else "0"
