"""Draws the sweep's ratios as an SVG: a panel for each link, a dot for each case, on a logarithmic scale."""

import math

from sweep_cases import Case
from timing import KIB, MIB

COLORS = {2: "#0072b2", 4: "#e69f00", 11: "#009e73"}
TITLES = {"shm": "Shared memory", "tcp": "TCP", "hosts": "Two hosts"}
# A case goes in the first column whose size it does not exceed.
COLUMNS = {8: "8 B", 512: "½ KiB", 16 * KIB: "16 KiB", 128 * KIB: "128 KiB", MIB: "1 MiB", 16 * MIB: "16 MiB"}
TICKS = [0.125, 0.25, 0.5, 1, 2, 4]
PANEL_WIDTH, GAP, LEFT, TOP, HEIGHT = 300, 20, 50, 62, 230
COLUMN_WIDTH = PANEL_WIDTH / len(COLUMNS)
WIDTH = LEFT + len(TITLES) * (PANEL_WIDTH + GAP)


def height_of(ratio: float) -> float:
    """A ratio beyond the scale is drawn at its edge."""
    low, high = math.log(TICKS[0] / 1.5), math.log(TICKS[-1] * 1.1)
    return TOP + HEIGHT * (1 - min(max((math.log(ratio) - low) / (high - low), 0), 1))


def text(x: float, y: float, words: object, style: str) -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" {style}>{words}</text>'


def dot(left: float, case: Case, ratio: float) -> str:
    column = sum(case.size > size for size in COLUMNS)
    x = left + (column + 0.5) * COLUMN_WIDTH + 12 * (list(COLORS).index(case.ranks) - 1)
    return f'<circle cx="{x:.1f}" cy="{height_of(ratio):.1f}" r="3" fill="{COLORS[case.ranks]}" opacity=".6"/>'


def panel(left: float, link: str, ratios: dict[Case, float]) -> list[str]:
    lines = [f'<path d="M{left} {height_of(tick):.1f}h{PANEL_WIDTH}" stroke="{"#333" if tick == 1 else "#ddd"}"/>'
             for tick in TICKS]
    sizes = [text(left + (column + 0.5) * COLUMN_WIDTH, TOP + HEIGHT + 16, name, 'text-anchor="middle"')
             for column, name in enumerate(COLUMNS.values())]
    dots = [dot(left, case, ratio) for case, ratio in ratios.items() if case.link == link]
    return [text(left, TOP - 10, TITLES[link], 'font-weight="bold"'), *lines, *sizes, *dots]


def draw(ratios: dict[Case, float]) -> str:
    title = "Time as a fraction of the fastest peer’s: one dot a case, lower is better"
    parts = ['<rect width="100%" height="100%" fill="white"/>',
             text(LEFT, 22, title, 'font-size="14" font-weight="bold"')]
    parts += [text(LEFT - 6, height_of(tick) + 4, tick, 'text-anchor="end"') for tick in TICKS]
    for place, link in enumerate(TITLES):
        parts += panel(LEFT + place * (PANEL_WIDTH + GAP), link, ratios)
    for place, (ranks, color) in enumerate(COLORS.items()):
        parts.append(text(WIDTH - 240 + 72 * place, 22, f"● {ranks} ranks", f'fill="{color}"'))
    return (f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {TOP + HEIGHT + 28}" '
            'font-family="sans-serif" font-size="12">\n' + "\n".join(parts) + "\n</svg>\n")
