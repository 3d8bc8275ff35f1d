"""Export a model's map and a speed policy as a mask for Nav2's speed filter.

The mask holds the limit of each mapped region. Load it with filter type 1, base 100 and
multiplier -1, which are Nav2's stock values.
"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

import numpy as np

from acoustic_regions.cli.output_guard import OutputGuard
from acoustic_regions.cli.terminal import print_line
from acoustic_regions.common.errors import ModelError, SettingsError
from acoustic_regions.navigation.mapping.cells import Cells
from acoustic_regions.navigation.mapping.region_map import RegionMap, get_map_path
from acoustic_regions.navigation.speed import mask
from acoustic_regions.navigation.speed.policy import FULL_SPEED, describe_missing_names
from acoustic_regions.navigation.speed.policy_file import read_policy
from acoustic_regions.regions.catalog import Catalog
from acoustic_regions.regions.model_directory import ModelDirectory
from acoustic_regions.settings.navigation import MapSettings

MAX_EXTENT_CELLS = 10_000
_OUTPUT_NAMES = mask.DESCRIPTION_NAME, mask.IMAGE_NAME, mask.PARAMETERS_NAME


def add_arguments(parser: ArgumentParser) -> None:
    """Declare this verb's arguments."""
    parser.add_argument("model", type=Path, metavar="MODEL", help="The model's directory.")
    parser.add_argument("policy", type=Path, metavar="POLICY", help="The speed policy.")
    parser.add_argument(
        "--out",
        type=Path,
        required=True,
        metavar="DIR",
        help=f"The output directory, for {', '.join(_OUTPUT_NAMES)}.",
    )
    parser.add_argument(
        "--map-frame",
        default=MapSettings.map_frame,
        metavar="TEXT",
        help="The frame that Nav2 will place the mask in. Default: %(default)s.",
    )


def run(args: Namespace) -> int:
    """Write the mask, and print the area under each limit."""
    policy = read_policy(args.policy)
    for name in _OUTPUT_NAMES:
        OutputGuard([args.policy]).check_path(args.out / name)
    catalog = ModelDirectory(args.model).require_model().load_for_editing().catalog
    names = [region.name for region in catalog.regions.values()]
    if missing_names := policy.find_missing_names(names):
        raise SettingsError(f"{args.policy}: {describe_missing_names(missing_names, names)}")
    cells = _load_cells(get_map_path(args.model), MapSettings(map_frame=args.map_frame), catalog)
    mapped_names = [catalog.get_name(region) for region in np.unique(cells.region).tolist()]
    for name in policy.find_missing_names(mapped_names):
        if policy.get_region_limit(name) < FULL_SPEED:
            raise ModelError(
                f"{args.model}: {name!r} is not on the map, so no mask can hold its limit"
            )

    raster = mask.create_mask(cells, catalog, policy)
    mask.write_mask(raster, args.out)
    print_line(str(args.out / mask.DESCRIPTION_NAME))
    print_line(str(args.out / mask.PARAMETERS_NAME))
    values, cell_counts = np.unique(raster.values[raster.values > 0], return_counts=True)
    for value, cell_count in zip(values[::-1], cell_counts[::-1], strict=True):
        percent = mask.BASE + mask.MULTIPLIER * value
        print_line(f"{percent:4g}% on {cell_count * raster.cell_metres**2:g} square metres")
    return 0


def _load_cells(path: Path, settings: MapSettings, catalog: Catalog) -> Cells:
    region_map = (
        RegionMap.load(path, settings) if path.exists() else RegionMap(settings, catalog.uuid)
    )
    if region_map.model_uuid != catalog.uuid:
        raise ModelError(
            f"{path}: is the map of another model: "
            f"expected model_uuid {catalog.uuid}, got {region_map.model_uuid!r}"
        )
    region_map.apply_catalog(catalog)
    if not len(region_map):
        raise ModelError(
            f"{path.parent}: has no map; run region_map, or label a bag that has poses"
        )
    region_map.require_map_frame(path)
    cells = region_map.get_cells()
    if cells.extent > MAX_EXTENT_CELLS:
        raise ModelError(
            f"{path}: a mask is at most {MAX_EXTENT_CELLS} cells across, got {cells.extent}"
        )
    return cells
