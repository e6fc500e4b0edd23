"""Draws how far Errand leads the best peer on each row, as SVG."""

from html import escape

LABELS, BARS, WIDTH, ROW, TOP = 240, 400, 700, 26, 48
MET, MISSED = "#2f6fde", "#c9731a"


def number(figure: float) -> str:
    return (
        f"{figure:,.0f}" if figure >= 100 else f"{figure:.1f}" if figure >= 2 else f"{figure:.2f}"
    )


def leads(rows: dict[str, tuple[float, float]]) -> str:
    """`rows` has each lead and its goal."""
    scale, height = BARS / max(max(row) for row in rows.values()), TOP + ROW * len(rows) + 8
    parts = [
        (
            f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {height}" width="{WIDTH}"'
            ' font-family="sans-serif" font-size="13">'
        ),
        f'<rect width="{WIDTH}" height="{height}" fill="#fff"/>',
        (
            '<text x="12" y="26" font-size="15" font-weight="bold">'
            "How many times better than the best peer (a black mark is the goal)</text>"
        ),
    ]
    for index, (label, (lead, goal)) in enumerate(rows.items()):
        y, end, mark = TOP + index * ROW, LABELS + lead * scale, LABELS + goal * scale
        colour = MET if lead >= goal else MISSED
        parts += [
            f'<text x="{LABELS - 10}" y="{y + 13}" text-anchor="end">{escape(label)}</text>',
            f'<rect x="{LABELS}" y="{y}" width="{end - LABELS:.0f}" height="17" fill="{colour}"/>',
            f'<rect x="{mark - 1:.0f}" y="{y - 2}" width="2" height="21"/>',
            f'<text x="{max(end, mark) + 8:.0f}" y="{y + 13}">{lead:.1f}x</text>',
        ]
    return "\n".join([*parts, "</svg>\n"])
