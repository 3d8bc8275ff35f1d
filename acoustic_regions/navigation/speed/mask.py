"""Convert a map and a policy to a mask for Nav2's speed filter, in Nav2's stock convention."""

import hashlib
import math
from pathlib import Path

import numpy as np
import yaml

from acoustic_regions.common.errors import OutputError
from acoustic_regions.common.storage import write_atomically
from acoustic_regions.navigation.mapping.cells import Cells, Raster
from acoustic_regions.navigation.speed.policy import FULL_SPEED, Policy
from acoustic_regions.regions.catalog import Catalog

DESCRIPTION_NAME = "speed_filter_mask.yaml"
IMAGE_NAME = "speed_filter_mask.pgm"
PARAMETERS_NAME = "speed_filter_params.yaml"
# Version 0.1.0 wrote these files, for base 0 and multiplier 1.
_INVERTED_MASK_NAMES = ("speed_mask.yaml", "speed_mask.pgm")

# The filter's limit is `BASE + MULTIPLIER * value`, except that a value of 0 is no limit.
BASE, MULTIPLIER = 100.0, -1.0
_NO_LIMIT = 0
# Outside the mask the filter keeps its last limit, so it must sample the robot in an unrestricted
# border. A global costmap may update only once a second.
_BORDER_METRES = 3.0

_MASK_TOPIC = "speed_filter_mask"
_PARAMETERS = {
    "speed_filter_mask_server": {"ros__parameters": {"topic_name": _MASK_TOPIC}},
    "speed_costmap_filter_info_server": {
        "ros__parameters": {
            "type": 1,
            "filter_info_topic": "speed_costmap_filter_info",
            "mask_topic": _MASK_TOPIC,
            "base": BASE,
            "multiplier": MULTIPLIER,
        }
    },
}


def create_mask(cells: Cells, catalog: Catalog, policy: Policy) -> Raster:
    """Return each cell's speed reduction in whole percent, rounded up."""
    values = np.full(len(cells), _NO_LIMIT, np.uint8)
    for region in catalog.regions.values():
        limit = policy.get_region_limit(region.name)
        values[cells.region == region.id] = math.ceil(FULL_SPEED - limit)
    return cells.to_raster(values, _NO_LIMIT, math.ceil(_BORDER_METRES / cells.cell_metres))


def write_mask(mask: Raster, output_directory: Path) -> None:
    """Write the image, its description for Nav2's map server, and the matching Nav2 parameters."""
    _refuse_inverted_mask(output_directory)
    _refuse_edited_image(output_directory)
    row_count, column_count = mask.values.shape
    image = b"P5\n%d %d\n255\n" % (column_count, row_count) + mask.values[::-1].tobytes()
    description = {
        "image": IMAGE_NAME,
        "mode": "raw",
        "resolution": mask.cell_metres,
        "origin": [*mask.origin, 0.0],
        # The map server requires these three keys in every mode, although `raw` uses none.
        "negate": 0,
        "occupied_thresh": 1.0,
        "free_thresh": 0.0,
    }
    with (
        write_atomically(output_directory / PARAMETERS_NAME) as parameters_path,
        write_atomically(output_directory / DESCRIPTION_NAME) as description_path,
        write_atomically(output_directory / IMAGE_NAME) as image_path,
    ):
        image_path.write_bytes(image)
        description_path.write_text(
            _format_checksum(image)
            + yaml.safe_dump(description, sort_keys=False, default_flow_style=None)
        )
        parameters_path.write_text(
            f"# Nav2 parameters for {DESCRIPTION_NAME}: limit in percent = 100 - pixel value.\n"
            + yaml.safe_dump(_PARAMETERS, sort_keys=False)
        )


def _format_checksum(image: bytes) -> str:
    return f"# SHA-256 of the image as written: {hashlib.sha256(image).hexdigest()}\n"


def _refuse_inverted_mask(output_directory: Path) -> None:
    for path in (output_directory / name for name in _INVERTED_MASK_NAMES):
        if path.exists():
            raise OutputError(
                f"{path}: a mask from version 0.1.0 (base 0, multiplier 1), which Nav2 would go on "
                f"loading. To upgrade, move {' and '.join(_INVERTED_MASK_NAMES)} away and run this "
                f"again; then load {DESCRIPTION_NAME}, with base {BASE:g} and multiplier "
                f"{MULTIPLIER:g} as in {PARAMETERS_NAME}"
            )


def _refuse_edited_image(output_directory: Path) -> None:
    """Refuse to replace an image or a description that `write_mask` did not write as a pair."""
    image_path = output_directory / IMAGE_NAME
    description_path = output_directory / DESCRIPTION_NAME
    try:
        if not image_path.exists() and not description_path.exists():
            return
        checksum = _format_checksum(image_path.read_bytes()).rstrip().encode()
        if checksum in description_path.read_bytes():
            return
    except FileNotFoundError:
        pass
    except OSError as error:
        raise OutputError(f"{error.filename}: cannot be read: {error.strerror}") from error
    raise OutputError(
        f"{image_path}: edited, or not written by this command: move it and {DESCRIPTION_NAME} "
        "away, or choose another output directory"
    )
