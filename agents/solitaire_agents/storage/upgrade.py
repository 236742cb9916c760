"""What earlier releases stored, in today's form. No other module knows of an older format.

| format | what it lacks |
| --- | --- |
| run folder 1 | the games in progress, and a script's name for a class that is in one |
| run folder 2 | the weights of each check, and each process's state packed as one |
| run folder 3 | a lineage, names for the random streams, and a second stage's finalists |
| run folder 4 | chosen starts, a learner's whole `trained_with` and source, `rollout_finalists` |
| results 1 | a lineage for each agent |
| results 2 | our facts apart from the user's, and an agent's identity in full |
| benchmark folder 1 | a method's identity in full, and its split |
| benchmark folder 2 | at times its split, which is then `test` |
| a callback's .zip, up to run folder 3 | a policy that is described in plain data |
"""

import ast
import base64
import contextlib
import dataclasses
import hashlib
import io
import json
import pickle
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from solitaire_agents.storage.checkpoints import (
    POLICY,
    Checkpoint,
    PhaseFiles,
    best_check,
    read_checkpoint,
)
from solitaire_agents.storage.files import write_atomically
from solitaire_agents.storage.lineage import LEARNER_EDITED, Lineage, read_lineage
from solitaire_agents.storage.provenance import BYTECODE, Facts
from solitaire_agents.storage.weights import Arrays, Weights, digest_of, read_weights, weights_file
from solitaire_envs import Rules
from solitaire_envs.engine.episode import EPISODE
from solitaire_envs.engine.records import POSITION
from solitaire_envs.errors import InputError
from solitaire_envs.text.deals import list_deals

Stored = dict[str, Any]

_OPTIONS_IN_EFFECT: Stored = {
    **{"guide_games": None, "deals": None, "callback": None, "checks": None},
    **{"learner": "ppo", "learner_options": {}, "check_at": [], "check_deals": []},
    **{"processes": 1, "threads": 1},
}
_PPO_IN_EFFECT = {"optimizer": "adam", "drop_decided": False}
_FINALISTS_IN_EFFECT = 4
_TABLE_BEFORE_DIGGING, _DIGGING_ROWS = (4869, 32), 2067
_LOOSE_STATE = ("optimizer/", "live/")
_GLOBAL_STREAMS = 3
_OLD_POLICY_MODULE = "solitaire_agents.training.policy"
_OUR_NETWORKS = {
    "MoveNetwork": "moves",
    "Mlp": "mlp",
    "TokenNetwork": "tokens",
    "PileNetwork": "piles",
}


# Run folders.


def config(stored: Stored, folder: Path) -> Stored:
    if stored["version"] < 4:
        stored = _config_4(stored, folder)
    return _config_5(stored) if stored["version"] < 5 else stored


def _config_5(stored: Stored) -> Stored:
    options, origin = dict(stored["options"]), read_lineage(stored["origin"])
    if options["learner"] == "ppo":
        options["rollout_finalists"] = 0
    if stated := {key: options.pop(key) for key in ("teacher", "help") if key in options}:
        options["trained_with"] = stated
    if options.get("has_callback"):  # It may have chosen the starts.
        origin = origin.with_teachers("trained with a callback")
    if bytecode := options.pop("learner_code", None):
        options["learner_bytecode"] = bytecode  # It still tells one group's seeds from another's.
        origin = origin.with_teachers(LEARNER_EDITED) if len(bytecode) > 1 else origin
    return stored | {"options": options, "origin": dataclasses.asdict(origin)}


def _config_4(stored: Stored, folder: Path) -> Stored:
    options = _OPTIONS_IN_EFFECT | dict(stored["options"])
    options["policy_options"] = dict(options.get("policy_options") or {})
    if options["policy"] == "moves":
        options["policy_options"] = _move_options(options["policy_options"].get("sweeps", 0))
    if options["learner"] == "ppo":
        options |= _PPO_IN_EFFECT
    if stored["version"] < 3:
        options["policy"] = _with_its_script(options["policy"])
    with contextlib.suppress(InputError):
        options["first_weights"] = digest_of(read_weights(folder / "checks/0.safetensors").arrays)
    origin = _origin(options, Rules(**stored["rules"]))
    return stored | {"options": options, "origin": dataclasses.asdict(origin)}


def _move_options(sweeps: int) -> Stored:
    return {"sweeps": sweeps} | ({"finalists": _FINALISTS_IN_EFFECT} if sweeps else {})


def _with_its_script(policy: str) -> str:
    """A class in a script was named as one in a module, but to import a script is to train."""
    module, _, name = policy.partition(":")
    try:
        statements = ast.parse(Path(f"{module}.py").read_bytes()).body
    except (OSError, SyntaxError, ValueError):
        return policy
    guarded = ast.ClassDef | ast.FunctionDef | ast.If
    nodes = (node for top in statements if not isinstance(top, guarded) for node in ast.walk(top))
    called = {ast.unparse(node.func) for node in nodes if isinstance(node, ast.Call)}
    return f"{module}.py:{name}" if called & {"train", "solitaire_agents.train"} else policy


def is_same_policy(stored: str, given: object) -> bool:
    """Whether a name is that of a run's policy, which `_with_its_script` may have respelt."""
    return stored.replace(".py:", ":") == given


def _origin(options: Stored, rules: Rules) -> Lineage:
    """--init may since have come to stand for other weights, so it is not looked up."""
    origin = Lineage()
    if init := options["init"]:
        unknown = Lineage(recipe=init, is_untrained=False, is_whole=False)
        origin = unknown.as_init(init, options.pop("init_game", None))
    if options.get("has_callback"):  # It may have chosen the starts.
        origin = dataclasses.replace(origin, is_whole=False)
    sets = [
        ("trained", options["deals"]),
        *(("checked", deals) for deals in options["check_deals"]),
    ]
    for role, named in sets:
        try:
            deals = [] if named is None else list_deals(named, rules)
        except InputError:
            origin = dataclasses.replace(origin, is_whole=False)
        else:
            origin = origin.with_use(role, rules, deals)
    return origin


def weights(stored: Weights, rules: Rules, policy: str) -> Weights:
    return dataclasses.replace(stored, arrays=_with_digging_rows(stored.arrays, rules, policy))


def _with_digging_rows(arrays: Arrays, rules: Rules, policy: object) -> Arrays:
    """A move network from before the digging facts gets rows of zeros, which change no output."""
    if policy != "moves" or rules.build_in_suit:
        return arrays
    tables = {name: array for name, array in arrays.items() if array.shape == _TABLE_BEFORE_DIGGING}
    padding = [(0, _DIGGING_ROWS), (0, 0)]
    return arrays | {name: np.pad(table, padding) for name, table in tables.items()}


def last_weights(folder: Path) -> Weights:
    """Of a run that kept the weights of no check."""
    latest = read_checkpoint(folder, POLICY)
    arrays, notes = _split(latest)[0], {"env_steps": latest.history.steps}
    digest = hashlib.sha256(weights_file(arrays, notes)).hexdigest()
    return Weights(arrays, digest, notes, str(folder / POLICY.checkpoint))


def recover_best_weights(folder: Path) -> None:
    """The checkpoint was once written first, so a kill could leave the best weights only there."""
    best = read_weights(folder / POLICY.weights)
    if best.notes:
        return
    latest = read_checkpoint(folder, POLICY)
    checks, arrays = latest.history.checks, _split(latest)[0]
    is_best = checks and best_check(checks)["env_steps"] == latest.history.steps
    if is_best and digest_of(arrays) != digest_of(best.arrays):
        write_atomically(folder / POLICY.weights, weights_file(arrays, {}))


def checkpoint(stored: Checkpoint, files: PhaseFiles, rules: Rules, policy: str) -> Checkpoint:
    from solitaire_agents.storage.packing import as_tensors, pack

    stored = dataclasses.replace(stored, weights=_with_digging_rows(stored.weights, rules, policy))
    arrays, loose = _split(stored)
    if not loose:
        return stored
    memory: dict[int, Arrays] = {}
    for key in filter(lambda key: key.startswith("optimizer/"), loose):
        _, parameter, name = key.split("/")
        memory.setdefault(int(parameter), {})[name] = loose[key]
    learner = {"optimizer": {index: as_tensors(state) for index, state in memory.items()}}
    return Checkpoint(arrays, stored.history, [pack(_with_live_games(learner, loose, files))])


def _split(stored: Checkpoint) -> tuple[Arrays, Arrays]:
    """Its weights, and the state that run folders 1 and 2 kept loose among them."""
    arrays = dict(stored.weights)
    loose = {name: arrays.pop(name) for name in stored.weights if name.startswith(_LOOSE_STATE)}
    return arrays, loose


def _with_live_games(learner: Stored, loose: Arrays, files: PhaseFiles) -> Stored:
    dtypes: Stored = {"stops": POSITION, "values": np.float32, "recent_wins": bool}
    if files is POLICY:
        dtypes = {"episodes": EPISODE, "streams": np.uint64, "recent_wins": bool}
    live = {key.removeprefix("live/"): loose[key] for key in loose if key.startswith("live/")}
    seal = live.pop("seal", np.empty(0)).tobytes()
    # The seal shows that the games are intact, and that the engine's layout is unchanged.
    digest = hashlib.sha256(repr([(key, np.dtype(dtypes[key]).descr) for key in dtypes]).encode())
    for name in sorted(live):
        digest.update(live[name].tobytes())
    if seal != digest.digest():
        return {"learner": learner}
    games = {name: live[name].copy().view(dtype) for name, dtype in dtypes.items()}
    return {"learner": learner, "envs": games} if files is POLICY else {"learner": learner | games}


def process_state(stored: Stored, as_made: Callable[[], Stored], is_our_learner: bool) -> Stored:
    """A process's unpacked state. What was never stored stays as it was made."""
    if "streams" in stored:
        return stored
    fresh = as_made()
    streams = dict(fresh["streams"])
    if "generators" in stored:
        in_order = stored["generators"]
        streams["global"] = in_order[:_GLOBAL_STREAMS]
        streams["policy"] = in_order[_GLOBAL_STREAMS:][: len(streams["policy"])]
        streams["learner"], streams["spawned"] = [stored["rng"]], stored.get("rngs_spawned", 0)
    learner = fresh["learner"] | stored["learner"] if is_our_learner else stored["learner"]
    envs = fresh["envs"] | stored.get("envs", {})
    return fresh | stored | {"learner": learner, "envs": envs, "streams": streams}


# Results.


def summary(stored: Stored) -> Stored:
    profiles = list(map(dict, stored["profiles"]))
    if stored["version"] < 2:
        profiles = list(map(_with_a_lineage, profiles))
    if stored["version"] < 3:
        profiles = list(map(_with_facts_apart, profiles))
    return stored | {"profiles": profiles}


def _with_facts_apart(profile: Stored) -> Stored:
    """Our facts shared `trained_with` with the user's, and only our networks had a lineage."""
    stated, facts = dict(profile["trained_with"]), {}
    profile.pop("identity_after", None)
    if profile.get("lineage"):
        for key in ("env_steps", "teacher", "untrained"):
            stated.pop(key, None)
        if {"policy", "samples_moves"} <= stated.keys():
            facts = {key: stated.pop(key) for key in vars(Facts()) if key in stated}
    return profile | {"facts": facts, "stated": stated}


def method(stored: Stored) -> Stored:
    """A method.json. Its identities were digests of bytecode, which compare only to each other."""
    stored = {"split": "test"} | stored
    if stored["version"] > 1:
        return stored
    records = [{BYTECODE: f"#{digest}"} for digest in stored["identities"]]
    mended = ["its code changed after an error"] if stored["was_mended"] else []
    return stored | {"identities": records, "assumed_same": mended}


def _with_a_lineage(stored: Stored) -> Stored:
    """Only a run had a recipe. Its steps were those of its own best check, and no ancestor's."""
    curve, recipe = stored.pop("curve"), stored.pop("recipe")
    if not recipe:
        return stored
    facts = dict(stored["trained_with"])
    if stored["name"].partition(":")[0] in ("pretrained", "pretrained-search"):
        facts.setdefault("version", "pretrained-v1")  # Results did not say while there was one.
    facts["best_check"] = kept = facts.pop("env_steps", 0)
    teacher = facts.pop("teacher", "")
    lineage = Lineage(
        env_steps=curve[-1][0] if curve and "checkpoint" not in facts else kept,
        teachers=(teacher,) if teacher else (),
        curve=curve,
        recipe=recipe,
        is_untrained=facts.pop("untrained", False) and "started from" not in teacher,
        is_whole=False,
    )
    return stored | {"trained_with": facts, "lineage": dataclasses.asdict(lineage)}


# Models that a callback saved.


def callback_model(archive: bytes) -> Stored | None:
    """If our trainer's earlier policy is in this .zip: its network, and the steps behind it."""
    with zipfile.ZipFile(io.BytesIO(archive)) as files:
        data = json.loads(files.read("data"))
        if data["policy_class"].get("__module__") != _OLD_POLICY_MODULE:
            return None
        import torch

        state = torch.load(io.BytesIO(files.read("policy.pth")), "cpu", weights_only=True)
    pickled = base64.b64decode(data["policy_kwargs"][":serialized:"])
    network = _WithStandIns(io.BytesIO(pickled)).load()["network"]
    parts = vars(network)
    kind = parts.get("_type", type(network))
    policy = _OUR_NETWORKS[kind.__name__] if issubclass(kind, _StandIn) else kind
    options = parts.get(
        "_options", _move_options(parts.get("_sweeps", 0)) if policy == "moves" else {}
    )
    arrays = {
        name.removeprefix("module."): (
            tensor.float() if tensor.dtype == torch.bfloat16 else tensor
        ).numpy()
        for name, tensor in state.items()
    }
    return {
        "policy": policy,
        "options": dict(options),
        "setup": parts["setup"],
        "weights": _with_digging_rows(arrays, parts["rules"], policy),
        "env_steps": data["num_timesteps"],
    }


class _StandIn:
    """Takes the attributes of an object whose class has since moved or changed."""

    def __init__(self, *_: object, **__: object) -> None:
        pass


class _WithStandIns(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if module.startswith("solitaire_agents."):
            return type(name, (_StandIn,), {})
        return super().find_class(module, name)
