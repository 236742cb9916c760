"""What the tests of networks and training share."""

from safetensors.numpy import load_file

from solitaire_agents.networks.lookup import find_class, trained_network
from solitaire_agents.storage.runs import find_run


def network_of(run, weights=None, reward=None):
    design = find_class(run.options["policy"])
    reward = reward or run.options["reward"]
    return trained_network(run, design, weights or run.weights, run.rules, reward)


def shipped_network(rules):
    return network_of(find_run("pretrained", rules))


def checkpoint(folder):
    return load_file(folder / "checkpoint.safetensors")


def flags(options):
    return " ".join(f"--{name.replace('_', '-')} {value}" for name, value in options.items())
