"""`python -m stationgcn`"""

import sys

from stationgcn.cli import main

sys.exit(main())
