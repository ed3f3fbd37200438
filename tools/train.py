"""The same as `mmgp train`."""

import sys

from mmgp.cli import main

if __name__ == "__main__":
    sys.exit(main(["train", *sys.argv[1:]]))
