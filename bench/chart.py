"""Draws each yardstick row's share of upstream's time as an SVG bar chart."""

from itertools import groupby

LEFT, UNIT, LINE, TOP = 170, 440, 19, 44
INK, MUTED, BAR = "#1f2328", "#656d76", "#2f6fb3"


def text(x: float, y: float, words: str, style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" {style}>{words}</text>'


def draw(ratios: dict[str, float]) -> str:
    shapes: list[str] = []
    y = TOP
    for group, rows in groupby(ratios.items(), key=lambda row: row[0].split(".")[0]):
        y += LINE
        shapes.append(text(12, y, group, 'font-weight="bold"'))
        for name, ratio in rows:
            y += LINE
            width = ratio * UNIT
            shapes += [
                text(LEFT - 8, y, name.split(".")[1], 'text-anchor="end"'),
                f'<rect x="{LEFT}" y="{y - 11}" width="{width:.1f}" height="13" fill="{BAR}"/>',
                text(LEFT + width + 6, y, f"{ratio:.2f}"),
            ]
    edge = LEFT + UNIT
    width, height = LEFT + max(1.0, *ratios.values()) * UNIT + 70, y + LINE
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{width:.0f}" height="{height}"'
            f' font-family="sans-serif" font-size="12" fill="{INK}">',
            '<rect width="100%" height="100%" fill="white"/>',
            text(12, 24, "Tenon's time as a share of TVM FFI 0.1.16's", 'font-size="15"'),
            text(edge, TOP + 8, "upstream", f'text-anchor="middle" fill="{MUTED}"'),
            f'<path d="M{edge} {TOP + 14}V{y + 6}" stroke="{MUTED}" stroke-dasharray="3 3"/>',
            *shapes,
            "</svg>\n",
        ]
    )
