import pytest

from solitaire_agents import TrainOptions, train


@pytest.fixture(scope="session")
def tiny():
    """The options of a run that takes a moment."""
    return {"steps": 512, "envs": 16, "rollout_steps": 8, "batch_size": 64, "validation_deals": 4}


@pytest.fixture(scope="session")
def tiny_run(tmp_path_factory, tiny):
    return train(TrainOptions(out=tmp_path_factory.mktemp("run"), **tiny), progress=False)
