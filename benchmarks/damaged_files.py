"""A thousand damaged files of each kind. The tests run the first few of them."""

import sys

from tests.fuzz.readers import main

if __name__ == "__main__":
    sys.exit(main(1000))
