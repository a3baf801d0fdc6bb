import jax
import numpy as np
import optax
from sklearn.mixture import GaussianMixture

from polyjax.crystal import PAPER
from polyjax.learn.clustering import Mixture, fit_mixtures
from polyjax.learn.networks import Autoencoder, Classifier
from polyjax.learn.training import Examples, TrainingSchedule, train
from polyjax.store.checkpoints import Checkpoints

POINTS = np.random.default_rng(0).normal(size=(500, 2)).astype(np.float32)


def train_on_a_disc(checkpoints):
    examples = Examples(POINTS, ((POINTS**2).sum(axis=1) < 1).astype(np.float32))
    schedule = TrainingSchedule(epochs=60, batch_size=25, learning_rate=0.02)
    keys = jax.random.split(jax.random.key(0), 2)
    return train(
        Classifier(8, 2),
        optax.sigmoid_binary_cross_entropy,
        examples,
        examples,
        schedule,
        keys,
        checkpoints,
    )


def test_members_learn_apart_and_resume_exactly(tmp_path):
    parameters, losses = train_on_a_disc(Checkpoints(tmp_path))
    assert losses.shape == (2, 60, 2) and (losses[:, -1] < 0.1).all()
    assert not np.array_equal(losses[0], losses[1])

    for path in tmp_path.glob("classifier-[3-5]?.npz"):
        path.unlink()
    resumed, resumed_losses = train_on_a_disc(Checkpoints(tmp_path))
    np.testing.assert_array_equal(resumed_losses, losses)
    jax.tree.map(np.testing.assert_array_equal, resumed, parameters)


def test_the_papers_network_has_its_published_shape():
    network = Autoencoder(17, PAPER.width, PAPER.depth, PAPER.hidden_bias)
    shapes = [
        leaf.shape
        for leaf in jax.tree.leaves(
            jax.eval_shape(network.init, jax.random.key(0), POINTS[:1, [0] * 17])
        )
    ]
    assert sorted(shapes) == sorted([(17, 14), (14, 2), (2, 14), (14, 17), (17,)] + [(14, 14)] * 26)


def test_the_posterior_matches_scikit_learn():
    points = (POINTS @ [[1, 0.8], [0, 0.5]] + 3 * (POINTS[:, :1] > 0.5)).astype(float)
    floor = 1e-4 * points.var(axis=0).sum()
    expected = GaussianMixture(3, reg_covar=floor, random_state=4).fit(points).predict_proba(points)
    mixture = Mixture(*(each[0] for each in fit_mixtures(points[None], 3, [4])))
    np.testing.assert_allclose(mixture.posterior(points), expected, atol=1e-4)
