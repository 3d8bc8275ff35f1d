"""List a saved model's regions, after applying any --name, --merge and --forget, in that order.

Any edit also marks every region as reviewed, which lets the speed governor lift a limit there.
A running robot locks its model: use its services, or stop it first.
"""

from argparse import ArgumentParser, Namespace
from contextlib import nullcontext
from pathlib import Path

from acoustic_regions.cli.terminal import print_line, print_warning
from acoustic_regions.common.errors import ModelError, SettingsError
from acoustic_regions.regions.catalog import Catalog, Region
from acoustic_regions.regions.model import RegionModel
from acoustic_regions.regions.model_directory import ModelDirectory


def add_arguments(parser: ArgumentParser) -> None:
    """Declare this verb's arguments."""
    parser.add_argument("model", type=Path, metavar="DIR", help="The model's directory.")
    edits = {
        "--name": (("ID", "NAME"), str, "Name a region. An empty name removes it."),
        "--merge": (("ABSORBED", "SURVIVOR"), int, "Merge two regions, unless their names differ."),
        "--forget": (("ID",), int, "Remove a region. Its id is not used again."),
    }
    for option, (metavar, value_type, description) in edits.items():
        parser.add_argument(
            option,
            nargs=len(metavar),
            metavar=metavar,
            type=value_type,
            action="append",
            default=[],
            help=description,
        )
    parser.add_argument(
        "--review", action="store_true", help="Mark every region as reviewed, with no other edit."
    )


def run(args: Namespace) -> int:
    """Apply all the edits or none, then print the catalog."""
    directory = ModelDirectory(args.model).require_model()
    has_edits = args.name or args.merge or args.forget or args.review
    with directory.acquire_lock() if has_edits else nullcontext():
        model = directory.load_for_editing()
        if has_edits:
            forgotten = _apply_edits(args, model)
            directory.save_regions(model.vocabulary, model.create_snapshot())
            for region in forgotten:
                if region.name:
                    print_warning(f"forgot region {region.id} and its name {region.name!r}")
    _print_catalog(model.catalog)
    return 0


def _apply_edits(args: Namespace, model: RegionModel) -> list[Region]:
    """Return the catalog entries of the forgotten regions."""
    for region, name in args.name:
        _name_region(model.catalog, region, name)
    for absorbed, survivor in args.merge:
        model.merge_regions(absorbed, survivor)
    forgotten = []
    for (region,) in args.forget:
        forgotten.append(model.catalog[region])
        model.forget_region(region)
    model.catalog.review_all()
    return forgotten


def _name_region(catalog: Catalog, id_text: str, name: str) -> None:
    """Refuse to replace a name through an absorbed id, such as one from an older table."""
    if not id_text.isdecimal():
        raise SettingsError(f"--name takes a region's id and then its name, got id {id_text!r}")
    region = catalog[int(id_text)]
    if region.id != int(id_text) and region.name not in ("", name):
        raise ModelError(
            f"region {id_text} was merged into region {region.id} ({region.name!r}): "
            f"to replace that name, use --name {region.id}"
        )
    catalog.set_name(region.id, name)


def _print_catalog(catalog: Catalog) -> None:
    row_format = "{:>6}  {:>6}  {:>8}  {:8}  {}"
    print_line(row_format.format("region", "visits", "seconds", "reviewed", "name"))
    for region in catalog.regions.values():
        reviewed = "yes" if region.reviewed else "no"
        values = region.id, region.visits, round(region.seconds), reviewed, region.name
        print_line(row_format.format(*values).rstrip())
