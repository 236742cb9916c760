"""The same as `solitaire-rl train`. Add --help for the options."""

import importlib.util
import sys

if __name__ == "__main__":
    if importlib.util.find_spec("solitaire_agents") is None:
        sys.exit('Not installed: use `python run train`, or first `pip install -e ".[train]"`.')
    from solitaire_agents.cli import main

    sys.exit(main(["train", *sys.argv[1:]]))
