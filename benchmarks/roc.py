"""Draw TPR against FPR as the neighborhood grows, in the form of the paper's Fig. 4."""

import math

import numpy as np

from acoustic_regions.common.arrays import Doubles

_LEFT, _TOP, _WIDTH, _HEIGHT = 56, 16, 440, 300
_COLOURS = ("#0072b2", "#d55e00")
_LABELLED_POINTS = (0, 3, 6, 10)


def draw_roc_svg(curves: dict[str, Doubles]) -> str:
    """Each curve is (neighborhoods, 2) of TPR and FPR."""
    max_fpr = math.ceil(max(curve[:, 1].max() for curve in curves.values()) * 10 + 0.3) / 10

    def to_pixels(tpr: float, fpr: float) -> tuple[float, float]:
        return round(_LEFT + fpr / max_fpr * _WIDTH, 1), round(_TOP + (1 - tpr) * _HEIGHT, 1)

    def draw_line(points: list[tuple[float, float]], style: str) -> str:
        path = " ".join("{},{}".format(*to_pixels(*point)) for point in points)
        return f'<polyline points="{path}" fill="none" {style}/>'

    def draw_text(x: float, y: float, content: object, style: str = 'text-anchor="middle"') -> str:
        return f'<text x="{x:.1f}" y="{y:.1f}" {style}>{content}</text>'

    parts = ['<rect width="100%" height="100%" fill="white"/>']
    for tpr in np.linspace(0, 1, 6):
        parts.append(draw_line([(tpr, 0), (tpr, max_fpr)], 'stroke="#ddd"'))
        parts.append(draw_text(_LEFT - 16, to_pixels(tpr, 0)[1] + 4, f"{tpr:.1f}"))
    for fpr in np.arange(0, max_fpr + 0.01, 0.1):
        parts.append(draw_line([(0, fpr), (1, fpr)], 'stroke="#ddd"'))
        parts.append(draw_text(to_pixels(0, fpr)[0], _TOP + _HEIGHT + 16, f"{fpr:.1f}"))
    parts.append(draw_line([(0, 0), (max_fpr, max_fpr)], 'stroke="#888" stroke-dasharray="4"'))
    parts.append(
        draw_text(*to_pixels(max_fpr * 0.8 - 0.05, max_fpr * 0.8), "chance", 'fill="#666"')
    )
    parts.append(draw_text(_LEFT + _WIDTH / 2, _TOP + _HEIGHT + 36, "false positive rate"))
    vertical = 'text-anchor="middle" transform="rotate(-90)"'
    parts.append(draw_text(-_TOP - _HEIGHT / 2, 16, "true positive rate", vertical))
    for row, ((name, curve), colour) in enumerate(zip(curves.items(), _COLOURS, strict=True)):
        parts.append(draw_line(curve.tolist(), f'stroke="{colour}" stroke-width="1.5"'))
        legend = f'text-anchor="end" fill="{colour}"'
        parts.append(draw_text(_LEFT + _WIDTH - 8, _TOP + 18 * (row + 1), name, legend))
        for g, (x, y) in enumerate(to_pixels(*point) for point in curve):
            parts.append(f'<circle cx="{x}" cy="{y}" r="3" fill="{colour}"/>')
            if g in _LABELLED_POINTS:
                parts.append(draw_text(x + 4, y - 6, g or "g = 0", f'fill="{colour}"'))
    size = f'width="{_LEFT + _WIDTH + 20}" height="{_TOP + _HEIGHT + 46}"'
    head = (
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="12">'
    )
    return "\n".join([head, *parts, "</svg>\n"])
