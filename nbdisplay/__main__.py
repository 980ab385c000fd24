"""`python -m nbdisplay FILE`."""

import sys

from .hosts.cli import main

if __name__ == "__main__":
    sys.exit(main())
