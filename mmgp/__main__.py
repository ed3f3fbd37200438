import sys

from mmgp.cli import main

sys.exit(main())
