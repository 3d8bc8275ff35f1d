"""The colour of each region, shared by the report, the map and the markers."""

Colour = tuple[int, int, int]

# Okabe and Ito's palette without its black, then three of Paul Tol's. Both palettes remain distinct
# with the common kinds of colour blindness. Colours repeat, so callers also show the region id.
_PALETTE = (
    "0072b2", "e69f00", "009e73", "cc79a7", "56b4e9",
    "d55e00", "f0e442", "332288", "882255", "999933",
)  # fmt: skip
UNKNOWN_COLOUR: Colour = (200, 200, 200)


def get_region_colour(region: int) -> Colour:
    """Return red, green and blue from 0 to 255, or `UNKNOWN_COLOUR` if `region` is negative."""
    if region < 0:
        return UNKNOWN_COLOUR
    red, green, blue = bytes.fromhex(_PALETTE[region % len(_PALETTE)])
    return red, green, blue
