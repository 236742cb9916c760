"""What the tests of networks and training share."""

from safetensors.numpy import load_file

from solitaire_agents.networks.inference import inference_network
from solitaire_agents.networks.spec import spec_of_run
from solitaire_agents.storage.runs import find_run


def network_of(run, weights=None, reward=None):
    arrays = (weights or run.weights).arrays
    return inference_network(spec_of_run(run), run.rules, reward or run.options["reward"], arrays)


def shipped_network(rules):
    return network_of(find_run("pretrained", rules))


def checkpoint(folder):
    return load_file(folder / "checkpoint.safetensors")


def flags(options):
    return " ".join(f"--{name.replace('_', '-')} {value}" for name, value in options.items())
