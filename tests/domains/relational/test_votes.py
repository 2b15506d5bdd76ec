import numpy as np

from hopstack.domains.relational.learners import Vote
from hopstack.targets.classes import Classes
from hopstack.targets.numbers import Numbers


def test_a_vote_centred_on_another_mean_still_gives_probabilities():
    target, votes = Classes(np.array(["a", "b"])), np.array([[-0.4, 0.4, 0.9]])
    scores = Vote(["labels"], np.array([0.1, 0.9]), 0.01).scores_of([votes], target)
    np.testing.assert_allclose(target.link(scores), [[0.01, 0.99]], atol=1e-3)


def test_a_vote_on_numbers_has_no_bounds():
    scores = Vote(["labels"], np.zeros(1), 0.05).scores_of([np.array([[-3.0, 0.9]])], Numbers())
    assert scores.tolist() == [[-3.0]]
