"""Small SVG drawings, in mid-tones with no background, so that they suit light and dark pages."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike

_SIZE = 480
_MARGIN = 12
FRAME = 'fill="none" stroke="#8b949e" stroke-width="2"'
ACCENT = 'fill="#f0883e" fill-opacity=".35" stroke="#f0883e" stroke-width="1.5"'
DOT = 'fill="#388bfd"'


def shade(share: float) -> str:
    """Return a translucent style that runs from teal at 0 to violet at 1."""
    colour = f"hsl({175 + 95 * share:.0f},80%,{44 + 26 * share**0.5:.0f}%)"
    return f'fill="{colour}" fill-opacity=".5" stroke="{colour}" stroke-width="1.5"'


class Picture:
    """A drawing that just holds the given points, with y upwards."""

    def __init__(self, title: str, extent: ArrayLike) -> None:
        points = np.asarray(extent, dtype=float)
        spans = np.ptp(points, axis=0)
        self._corner = np.array([points[:, 0].min(), points[:, 1].max()])
        self._span = float(spans.max()) or 1.0
        self._width, self._height = spans / self._span * _SIZE + 2 * _MARGIN
        self._parts = [f"<title>{title}</title>"]

    def _place(self, points: ArrayLike) -> list[list[float]]:
        shares = (np.asarray(points, dtype=float) - self._corner) / self._span
        placed: list[list[float]] = (shares * [_SIZE, -_SIZE] + _MARGIN).tolist()
        return placed

    def polygon(self, points: ArrayLike, style: str) -> None:
        corners = " ".join(f"{x:.1f},{y:.1f}" for x, y in self._place(points))
        self._parts.append(f'<polygon points="{corners}" {style}/>')

    def circles(self, centres: ArrayLike, radii: Iterable[float], styles: Iterable[str]) -> None:
        for (x, y), radius, style in zip(self._place(centres), radii, styles, strict=True):
            size = radius / self._span * _SIZE
            self._parts.append(f'<circle cx="{x:.1f}" cy="{y:.1f}" r="{size:.1f}" {style}/>')

    def dots(self, points: ArrayLike) -> None:
        for x, y in self._place(points):
            self._parts.append(f'<circle cx="{x:.1f}" cy="{y:.1f}" r="5" {DOT}/>')

    def svg(self) -> str:
        width, height = f"{self._width:.0f}", f"{self._height:.0f}"
        return (
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
            f'viewBox="0 0 {width} {height}" stroke-linejoin="round">{"".join(self._parts)}</svg>'
        )
