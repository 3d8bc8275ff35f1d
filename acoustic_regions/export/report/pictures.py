"""Render arrays as PNG data URIs and SVG paths."""

import base64
import io

import numpy as np
from PIL import Image

from acoustic_regions.audio.mfcc import power_to_decibels
from acoustic_regions.common.arrays import Array, Floats, Integers
from acoustic_regions.common.colours import get_region_colour
from acoustic_regions.export.timeline import TopicTable
from acoustic_regions.regions.labels import UNKNOWN

# Everything else is drawn in greys, so that a colour on the page always identifies a region.
_BACKGROUND_RGB, _FOREGROUND_RGB = np.array([250, 250, 247]), np.array([20, 24, 36])
_GREY_LEVEL_COUNT = 32
_DYNAMIC_RANGE_DB = 70
_TOPIC_PIXEL_ROWS = 64


def encode_data_uri(content: bytes, media_type: str) -> str:
    """Return `content` as a base64 `data:` URI."""
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"


def format_colour(region: int) -> str:
    """Return the colour of `region` as `#rrggbb`."""
    return "#" + bytes(get_region_colour(region)).hex()


def format_text_colour(region: int) -> str:
    """Return black or white, whichever has more contrast with the colour of `region`."""
    return "#000" if np.dot(get_region_colour(region), [0.299, 0.587, 0.114]) > 130 else "#fff"


def draw_spectrogram(power: Floats) -> str:
    """Draw `power` of shape (columns, bands), with band 0 at the bottom. NaN is blank."""
    levels = power_to_decibels(np.nan_to_num(power))
    low, high = np.percentile(levels, [2, 99.8])
    low = min(max(low, high - _DYNAMIC_RANGE_DB), high - 1)
    greys = np.round(np.clip((levels - low) / (high - low), 0, 1) * _GREY_LEVEL_COUNT)
    opacity = greys.T[::-1, :, None] / _GREY_LEVEL_COUNT
    return _encode_png(_BACKGROUND_RGB + opacity * (_FOREGROUND_RGB - _BACKGROUND_RGB))


def draw_label_strip(regions: Integers) -> str:
    """Draw one pixel for each of `regions`."""
    return _encode_png(_get_colours(regions)[None])


def draw_topic_proportions(topics: TopicTable, documents: Integers) -> str:
    """Draw a stacked column for each of `documents`, with the highest id at the bottom.

    A document index of -1 is blank.
    """
    pixels = np.full((len(documents), _TOPIC_PIXEL_ROWS, 3), _BACKGROUND_RGB, np.uint8)
    quantiles = (np.arange(_TOPIC_PIXEL_ROWS) + 0.5) / _TOPIC_PIXEL_ROWS
    for document in np.unique(documents[documents >= 0]):
        entries = slice(*np.searchsorted(topics.documents, [document, document + 1]))
        cumulative = topics.weights[entries].cumsum()
        indices = np.searchsorted(cumulative, quantiles * cumulative[-1])
        pixels[documents == document] = _get_colours(topics.regions[entries])[indices]
    return _encode_png(pixels.transpose(1, 0, 2))


def draw_similarity_matrix(regions: Integers, colour_ids: Integers) -> str:
    """Draw the paper's matrix: cell (i, j) has `colour_ids[j]` if `regions` is equal at i and j."""
    is_same = (regions[:, None] == regions) & (regions != UNKNOWN)
    return _encode_png(np.where(is_same[:, :, None], _get_colours(colour_ids), _BACKGROUND_RGB))


def format_bar_path(heights: Array) -> str:
    """Return the SVG path of adjacent bars of width 1, scaling `heights` from 0..1 to 0..100."""
    tops = 100 - np.round(100 * np.clip(np.nan_to_num(heights), 0, 1)).astype(int)
    changes = np.flatnonzero(np.diff(tops, prepend=100))
    return "M0 100" + "".join(f"H{x}V{tops[x]}" for x in changes) + f"H{len(tops)}V100Z"


def _get_colours(regions: Integers) -> Array:
    return np.array([get_region_colour(region) for region in regions.tolist()])


def _encode_png(pixels: Array) -> str:
    """Encode RGB `pixels` of at most 256 colours with an exact palette, unlike `quantize`."""
    rgb = pixels.astype(np.uint8).reshape(-1, 3)
    _, first_pixels, indices = np.unique(
        rgb @ [1 << 16, 1 << 8, 1], return_index=True, return_inverse=True
    )
    image = Image.fromarray(indices.astype(np.uint8).reshape(pixels.shape[:2]))
    image.putpalette(rgb[first_pixels].tobytes())
    file = io.BytesIO()
    image.save(file, "PNG")
    return encode_data_uri(file.getvalue(), "image/png")
