"""What the tests of networks and training share."""

import dataclasses

from safetensors.numpy import load_file

from solitaire_agents.networks.lookup import design_of, trained_network
from solitaire_agents.storage.runs import find_run


def network_of(run, weights=None, reward=None):
    chosen = dataclasses.replace(run, weights=weights or run.weights)
    return trained_network(chosen, design_of(run), run.rules, reward or run.options["reward"])


def shipped_network(rules):
    return network_of(find_run("pretrained", rules))


def checkpoint(folder):
    return load_file(folder / "checkpoint.safetensors")


def flags(options):
    return " ".join(f"--{name.replace('_', '-')} {value}" for name, value in options.items())
