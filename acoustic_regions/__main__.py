"""`python -m acoustic_regions` is the `acoustic-regions` command."""

import sys

from acoustic_regions.cli.main import main

if __name__ == "__main__":
    sys.exit(main())
