"""Format estimates to the precision that their margin of error supports."""

import math


def format_with_margin(mean: float, margin: float) -> str:
    """Return `mean ± margin`, omitting a margin that is only rounding error."""
    text = format_rounded(mean, margin)
    return f"{text} ± {format_rounded(margin, margin)}" if margin > 1e-11 * abs(mean) else text


def format_lift(lift: float) -> str:
    """Format a relative change as a signed percentage.

    >>> format_lift(0.1234), format_lift(-0.00123), format_lift(math.inf)
    ('+12.3%', '-0.12%', '+∞')
    """
    if not math.isfinite(lift):
        return "+∞" if lift > 0 else "–"
    return f"{lift:+z,.{2 if abs(lift) < 0.01 else 1 if abs(lift) < 1 else 0}%}"


def format_rounded(number: float, margin: float) -> str:
    """Format `number` to the second significant digit of `margin`."""
    if math.isnan(number):
        return "–"
    if not margin > 1e-11 * abs(number):
        return f"{number:z,.10g}"
    return f"{number:z,.{max(1 - math.floor(math.log10(margin)), 0)}f}"
