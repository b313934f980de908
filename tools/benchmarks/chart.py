"""Draws the README's chart, docs/speed.svg, from the first table of docs/performance.md."""

import html
import pathlib

DOCS = pathlib.Path(__file__).resolve().parents[2] / "docs"
SERIES = {"AVX-512": "#1f6feb", "AVX2": "#a5c8f5"}
LEFT, TOP, ROW, BAR, UNIT = 250, 56, 30, 11, 150  # In pixels. A unit is the faster peer's speed.


def speed_ups() -> dict[str, list[float]]:
    """For each model, its cells that end in a multiplication sign."""
    table = (DOCS / "performance.md").read_text().split("|---|\n")[1].split("\n\n")[0]
    rows = [[cell.strip() for cell in line.split("|")[1:]] for line in table.splitlines()]
    return {row[0]: [float(cell[:-1]) for cell in row if cell.endswith("×")] for row in rows}


def text(x: float, y: float, words: str, anchor: str = "start") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}">{html.escape(words)}</text>'


def bar(x: float, y: float, width: float, colour: str) -> str:
    return f'<rect x="{x:.0f}" y="{y:.0f}" width="{width:.0f}" height="{BAR}" fill="{colour}"/>'


def main() -> None:
    rows = sorted(speed_ups().items(), key=lambda row: row[1], reverse=True)
    width = round(LEFT + UNIT * max(max(ratios) for _, ratios in rows) + 60)
    bottom = TOP + ROW * len(rows)
    shapes = [text(10, 20, "Sluice's speed, where the faster of ONNX Runtime and OpenVINO is 1×"),
              f'<path d="M{LEFT + UNIT} {TOP - 6}V{bottom}" stroke="#d0d7de"/>',
              text(LEFT + UNIT, bottom + 14, "1×", "middle")]
    for i, (name, colour) in enumerate(SERIES.items()):
        shapes += [bar(LEFT + 100 * i, 32, BAR, colour), text(LEFT + 100 * i + 16, 42, name)]
    for number, (model, ratios) in enumerate(rows):
        top = TOP + ROW * number
        shapes.append(text(LEFT - 8, top + BAR + 4, model, "end"))
        for i, (ratio, colour) in enumerate(zip(ratios, SERIES.values(), strict=True)):
            y = top + (BAR + 1) * i
            shapes += [bar(LEFT, y, UNIT * ratio, colour),
                       text(LEFT + UNIT * ratio + 4, y + BAR - 1, f"{ratio:.2f}×")]
    (DOCS / "speed.svg").write_text("\n".join([
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{bottom + 22}" '
        'font-family="sans-serif" font-size="12">',
        '<rect width="100%" height="100%" fill="white"/>', *shapes, "</svg>\n"]))


if __name__ == "__main__":
    main()
