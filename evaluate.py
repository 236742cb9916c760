"""The same as `solitaire-rl evaluate`. Add --help for the options."""

import importlib.util
import sys

if __name__ == "__main__":
    if importlib.util.find_spec("solitaire_agents") is None:
        sys.exit('Not installed: use `python run evaluate`, or first `pip install -e ".[train]"`.')
    from solitaire_agents.cli import main

    sys.exit(main(["evaluate", *sys.argv[1:]]))
