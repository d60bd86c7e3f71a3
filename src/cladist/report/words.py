"""Figures and verdicts in words, for terminals and pages alike."""

from collections.abc import Mapping
from decimal import Decimal
from typing import Any, NamedTuple

from cladist.core.settings.repository import SPEED
from cladist.core.statistics import finite
from cladist.core.task import Task

_STOPS = {
    "max_programs": "it reached its number of programs",
    "max_calls": "it used its model calls",
    "max_cost": "another call would have passed its cost limit",
    "max_duration": "its time was up",
    "finished": "your code ended it",
    "target": "it reached the target",
    "exhausted": "there was nothing new to try",
    "interrupted": "it was interrupted",
    "stopped": "it was asked to stop",
    "outage": "a model could not be reached",
    "model_refused": "a model refused the request",
    "rejections": "too many replies in a row were of no use",
    "fault": "of a fault on this machine",
    "died": "its process has died",
    "evaluator": "its evaluator has stopped working as it did",
    "unmeasured": "the gain could not be measured again",
    "spend_cap": "its project has reached the server's spend cap",
    "idle": "no evaluation came in",
}
_LEAST_SHARE = Decimal("0.001")
_HUGE = 10**308
_METRICS_SHOWN = 12
_IMPLAUSIBLE_SPEEDUP = 20
_CAUTION = " Cached or skipped work also gives such a gain: read the change before you trust it."


def number(value: float | None) -> str:
    return "none" if value is None else f"{value:.7g}"


def distinct(*values: float) -> list[str]:
    """Spell scores with as many digits as it takes to tell them apart."""
    for digits in range(7, 18):
        spelled = [f"{value:.{digits}g}" for value in values]
        if len(set(spelled)) == len(set(values)):
            break
    return spelled


class GainSize(NamedTuple):
    figure: str
    unit: str
    is_relative: bool = True

    def __str__(self) -> str:
        return f"{self.figure} {self.unit}".rstrip()


def gain_size(initial: float, best: float, objective: str | None = None) -> GainSize:
    """Give a change in the form that shows its size: a factor, a percentage or a difference."""
    before, after = Decimal(initial), Decimal(best)  # whose ratio cannot overflow
    if before * after > 0:
        factor = max(after / before, before / after)
        if factor >= 2:
            larger = abs(after) > abs(before)
            if before < 0:  # an error or a cost, negated to be maximised
                unit = "as far from zero" if larger else "closer to zero"
            elif objective == SPEED:
                unit = "as fast" if larger else "as slow"
            else:
                unit = "as high" if larger else "lower"
            return GainSize(f"{_factor(factor)}\N{MULTIPLICATION SIGN}", unit)
        if abs(share := (after - before) / abs(before)) >= _LEAST_SHARE:
            return GainSize(f"{share:+.1%}", "in speed" if objective == SPEED else "")
    change = after - before
    figure = f"{float(change):+.4g}" if abs(change) < _HUGE else f"{change:+.3e}"
    return GainSize(figure, f"in {objective or 'score'}", is_relative=False)


def _factor(factor: Decimal) -> str:
    if factor >= 10**9:
        return f"{factor:.2e}"
    return f"{factor:,.0f}" if factor >= 100 else f"{float(factor):.3g}"


def dollars(value: float | None) -> str:
    if value is None:
        return "unknown"
    return f"${value:.4f}" if 0 < value < 0.1 else f"${value:,.2f}"


def duration(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    return (
        f"{hours}h {minutes:02}m" if hours else f"{minutes}m {rest:02}s" if minutes else f"{rest}s"
    )


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def limits_text(budget: Mapping[str, float | None]) -> str:
    """Return the limits in force, as the flags that set them."""
    given = {name: value for name, value in budget.items() if value is not None}
    return ", ".join(f"--{name.replace('_', '-')} {value:.12g}" for name, value in given.items())


def task_parameters(task: Task) -> str:
    """Spell a task's parameters and a sweep's ranges, without our adapters' own."""
    params: dict[str, object] = dict(task.settings.params)
    if task.sizes:
        params |= {name: f"{it}..{task.sizes[-1][name]}" for name, it in task.sizes[0].items()}
    return ", ".join(f"{name}={it}" for name, it in sorted(params.items()) if name[:1] != "_")


def stop_cause(reason: str) -> str:
    """Return what follows "because"."""
    return _STOPS.get(reason, reason)


def other_metrics(
    summary: Mapping[str, Any], most: int | None = _METRICS_SHOWN
) -> list[tuple[str, float | None, float | None]]:
    """Return the further metrics of a confirmed gain, before and after, from a summary's JSON."""
    if summary["verdict"] != "improved" or not (gain := summary["gain"]):
        return []
    return [
        (name, gain["initial_metrics"].get(name), value)
        for name, value in gain["best_metrics"].items()
        if name != summary["objective"]
    ][:most]


def verdict_sentence(summary: Mapping[str, Any]) -> str:
    """Say whether the result is better, and how we know, from a summary's JSON."""
    gain, verdict = summary["gain"], summary["verdict"]
    if verdict == "unconfirmed":
        return "Unconfirmed: the best program has not been measured again."
    if summary["best_program"] is None:
        return "No gain: no program was correct."
    if gain is None:
        if verdict == "improved":
            return "Improved: measured again, the best program gets further than the initial one."
        return "No gain: no program proved better than the initial one."

    where = "On held-out inputs" if gain["held_out"] else "Measured again"
    change = finite(gain["best"] - gain["initial"])
    size = gain_size(gain["initial"], gain["best"], summary["objective"])
    share = f", {size}" if size.is_relative else ""
    if gain["low"] == gain["high"]:
        certainty = "the scores repeat exactly"
    else:
        certainty = (
            f"99% interval {gain['low']:+.3g} to {gain['high']:+.3g}, {gain['rounds']} rounds"
        )
    before, after = distinct(gain["initial"], gain["best"])
    figures = f"{before} to {after} ({change:+.4g}{share}; {certainty})"
    if verdict == "improved" and summary["objective"] == SPEED and gain["initial"] > 0:
        low, high = (1 + gain[end] / gain["initial"] for end in ("low", "high"))
        speedup = gain["best"] / gain["initial"]
        digits = 2 if speedup >= 1.02 else 4
        return (
            f"Improved. {where}, the benchmark went from {1 / gain['initial']:.{digits + 1}g} s to "
            f"{1 / gain['best']:.{digits + 1}g} s: {speedup:.{digits}f} times as fast "
            f"(99% interval {low:.{digits}f} to {high:.{digits}f}, {gain['rounds']} rounds)."
            f"{_CAUTION if speedup >= _IMPLAUSIBLE_SPEEDUP else ''}"
        )
    if verdict == "improved":
        return f"Improved. {where}: {figures}.{_by_instance(gain.get('instances') or {})}"
    return f"No gain: the lead did not hold up, so the initial program stands. {where}: {figures}."


def _by_instance(changes: Mapping[str, float]) -> str:
    better, worse = (sum(sign * change > 0 for change in changes.values()) for sign in (1, -1))
    return f" It is better on {better} of {len(changes)} instances, and worse on {worse}." * bool(
        changes
    )
