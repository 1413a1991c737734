"""`python -m mesamask` is the `mesamask` command."""

import sys

from ._core import main

sys.exit(main())
