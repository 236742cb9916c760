import numpy as np
import pytest
from scipy.stats import chisquare

from solitaire_envs import sample_actions
from solitaire_envs.errors import InputError


@pytest.mark.parametrize("actions", [5, 136, 288])
@pytest.mark.parametrize("share_allowed", [0.1, 1])
def test_each_allowed_action_is_equally_likely(actions, share_allowed):
    rng = np.random.default_rng(0)
    mask = rng.random(actions) < share_allowed
    mask[[0, -1]] = True
    counts = np.bincount(sample_actions(np.tile(mask, (20_000, 1)), rng), minlength=actions)
    assert np.array_equal(counts > 0, mask)
    assert chisquare(counts[mask]).pvalue > 0.001


@pytest.mark.parametrize(
    "convert", [np.int8, np.bool_, np.float32, np.int64, np.asfortranarray, np.ndarray.tolist]
)
def test_each_row_follows_its_own_mask_whatever_its_type(convert):
    masks = np.eye(19, dtype=np.int8)[::-1]
    assert sample_actions(convert(masks), np.random.default_rng(0)).tolist() == [*range(19)][::-1]


def test_one_mask_gives_one_action():
    assert sample_actions([0, 0, 1], np.random.default_rng(0)) == 2


@pytest.mark.parametrize("masks", [[[1, 0], [0, 0]], np.int8([[1, 0], [2, 0]]), 1, np.ones((2, 0))])
def test_a_mask_that_allows_nothing_or_is_no_mask_is_refused(masks):
    with pytest.raises(InputError, match="mask"):
        sample_actions(masks, np.random.default_rng(0))
