import sys

from bayespp._cli.commands import main

if __name__ == "__main__":
    sys.exit(main())
