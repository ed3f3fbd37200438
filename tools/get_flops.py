"""The same as `mmgp flops`."""

import sys

from mmgp.cli import main

if __name__ == "__main__":
    sys.exit(main(["flops", *sys.argv[1:]]))
