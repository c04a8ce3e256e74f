"""Draws ratios to stock CPython as an SVG bar chart."""

from html import escape

LEFT, TOP, UNIT, BAR, GAP, KEY = 160, 64, 420, 16, 14, 110
COLOURS = ["#2563a8", "#d9822b", "#3b9a63", "#7a4fa3"]


def text(x: float, y: float, words: str, anchor: str = "start") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}">{escape(words.replace("`", ""))}</text>'


def box(x: float, y: float, width: float, height: float, colour: str) -> str:
    return f'<rect x="{x:.0f}" y="{y:.0f}" width="{width:.0f}" height="{height:.0f}" fill="{colour}"/>'


def draw(rows: dict[str, dict[str, str]], columns: list[str]) -> str:
    """The first word of each cell is its ratio."""
    group = BAR * len(columns) + GAP
    width, height = LEFT + UNIT + 70, TOP + group * len(rows)
    parts = [box(0, 0, width, height, "white"), box(LEFT + UNIT, TOP - 12, 1, height, "#555")]
    parts.append(text(LEFT + UNIT, TOP - 18, "Stock CPython = 1", "middle"))
    for place, (column, colour) in enumerate(zip(columns, COLOURS, strict=True)):
        parts += [box(LEFT + place * KEY, 13, 12, 12, colour), text(LEFT + place * KEY + 17, 24, column)]
        for number, row in enumerate(rows.values()):
            value, y = row[column].split()[0], TOP + number * group + place * BAR
            length = float(value) * UNIT
            parts += [box(LEFT, y, length, BAR - 2, colour), text(LEFT + length + 5, y + 12, value)]
    middle = TOP + (group - GAP) / 2 + 3
    parts += [text(LEFT - 8, middle + number * group, title, "end") for number, title in enumerate(rows)]
    head = f'width="{width}" height="{height}" font-family="sans-serif" font-size="13"'
    return "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" {head}>', *parts, "</svg>\n"])
