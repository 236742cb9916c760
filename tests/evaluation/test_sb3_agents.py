from pathlib import Path

import numpy as np
import pytest

from evaluation.toys import SMALL, games_of
from solitaire_agents import evaluate
from solitaire_envs.adapters.env import SolitaireEnv
from solitaire_envs.errors import InputError

sb3 = pytest.importorskip("stable_baselines3")
sb3_contrib = pytest.importorskip("sb3_contrib")
pytestmark = pytest.mark.usefixtures("without_charts")


def test_a_zip_plays_as_its_model_predicts_and_reseeds_nothing():
    import torch

    model = sb3_contrib.MaskablePPO("MlpPolicy", SolitaireEnv(SMALL, observation="cards"), seed=1)
    model.save("model.zip")

    def predicting(turn):
        return model.predict(turn.observation, action_masks=turn.mask, deterministic=True)[0]

    predicting.observation = "cards"
    torch_state, numpy_state = torch.get_rng_state(), np.random.get_state()[1]  # noqa: NPY002
    evaluate(SMALL, ["model.zip", predicting], "1-5", out="out")
    games = games_of(Path("out"))
    assert all(games["model.zip", deal] == games["predicting", deal] for deal in range(1, 6))
    assert torch.equal(torch.get_rng_state(), torch_state)
    assert np.array_equal(np.random.get_state()[1], numpy_state)  # noqa: NPY002
    with pytest.raises(InputError, match="does not fit Castle Mount"):
        evaluate("castle_mount", ["model.zip"], 1)


@pytest.mark.parametrize(("algorithm", "options"), [("PPO", {}), ("DQN", {"buffer_size": 1})])
def test_a_model_that_knows_no_masks_is_held_to_them(algorithm, options):
    getattr(sb3, algorithm)("MlpPolicy", SolitaireEnv(SMALL), **options).save("model.zip")
    score = evaluate(SMALL, [Path("model.zip")], "1-5")["model.zip"]
    assert score.mean_moves > 0
    assert score.ends["illegal"] == 0


def test_a_damaged_zip_gets_one_line(refusal):
    Path("model.zip").write_text("not a zip")
    assert "cannot be read as an SB3 model" in refusal("evaluate --agents model.zip")
