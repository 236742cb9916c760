"""`python -m solitaire_agents.cli` is the same as `solitaire-rl`."""

import sys

from solitaire_agents.cli import main

if __name__ == "__main__":
    sys.exit(main())
