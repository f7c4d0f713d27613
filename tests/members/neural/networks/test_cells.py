"""Each network against the weekly study's equations, written out in NumPy."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax.traverse_util import flatten_dict, unflatten_dict
from scipy.special import expit

from bayesbed.members.neural.networks.cells import ACTIVATIONS, CELLS, recur, scan_cell
from bayesbed.members.neural.networks.network import Network
from bayesbed.members.neural.networks.predict import Trained
from bayesbed.members.neural.networks.weights import WeightLayout
from bayesbed.members.neural.windows.cut import Inputs

ACTIVATE = {"tanh": np.tanh, "relu": lambda x: np.maximum(x, 0), "leaky-relu": lambda x: np.maximum(x, 0.2 * x)}
UNITS = 5


def states(cell, xs, layer, direction, act):
    matrices = len(CELLS[cell].gates)
    W, U, b = (
        np.hstack([layer[f"{name}_{i}"][direction] for i in range(matrices)]).T.reshape(
            sum(CELLS[cell].gates), UNITS, -1
        )
        for name in ("input", "recurrent", "bias")
    )
    b, h, c, result = b[..., 0], np.zeros(UNITS), np.zeros(UNITS), []
    for x in xs:
        if cell == "rnn":  # equation 6
            h = act(U[0] @ h + W[0] @ x + b[0])
        elif cell == "gru":  # equations 16 to 19
            z, r = expit(W[:2] @ x + U[:2] @ h + b[:2])
            h = z * h + (1 - z) * act(W[2] @ x + U[2] @ (r * h) + b[2])
        else:  # equations 9 to 14
            f, i, o = expit(W[:3] @ x + U[:3] @ h + b[:3])
            c = f * c + i * act(W[3] @ x + U[3] @ h + b[3])
            h = o * act(c)
        result.append(h)
    return np.array(result)


def by_hand(kind, x, params, act):
    for layer in (params["layer_0"], params["layer_1"]):
        if kind == "tdnn":  # equations 2 and 3
            kernel = layer["kernel"].reshape(5, x.shape[1], UNITS)
            x = np.array([act(sum(x[t + i] @ kernel[i] for i in range(5)) + layer["bias"]) for t in range(len(x) - 4)])
            code = x.ravel() / np.sqrt(len(x))
        elif kind.startswith("bi"):  # equations 21 to 27
            forward, backward = states(kind[2:], x, layer, 0, act), states(kind[2:], x[::-1], layer, 1, act)
            x, code = np.hstack([forward, backward[::-1]]), np.r_[forward[-1], backward[-1]]
        else:
            x = states(kind, x, layer, 0, act)
            code = x[-1]
    return (code @ params["head"]["kernel"] + params["head"]["bias"])[0]


def windows(count=3, channels=2):
    sequence = np.random.default_rng(0).normal(size=(count, 11, channels)).astype("f")
    return Inputs(sequence, np.zeros((count, 0), "f"), np.zeros((count, 1, 0), "f"))


def random_params(network, inputs):
    rng, shapes = np.random.default_rng(1), jax.eval_shape(network.init, jax.random.key(0), inputs, 0, 0.0)
    return jax.tree.map(lambda leaf: rng.normal(0, 0.35, leaf.shape).astype("f"), shapes)


@pytest.mark.parametrize("kind", ["tdnn", "rnn", "gru", "lstm", "bigru", "bilstm"])
def test_network_follows_the_equations(kind):
    network, inputs = Network(kind, UNITS, depth=2), windows()
    params, apply = random_params(network, inputs), jax.jit(network.apply)
    for index, activation in enumerate(ACTIVATIONS):
        expected = [by_hand(kind, x, params["params"], ACTIVATE[activation]) for x in inputs.sequence]
        with jax.default_matmul_precision("highest"):
            np.testing.assert_allclose(apply(params, inputs, index, 0.0)[0][:, 0], expected, atol=2e-5, rtol=1e-4)


@pytest.mark.parametrize(("name", "unroll"), [("rnn", 64), ("gru", 1), ("lstm", 4)])
def test_the_gradient_after_the_scan_is_the_true_one(name, unroll):
    cell, rng = CELLS[name], np.random.default_rng(2)
    inputs = rng.normal(size=(6, 2, 3, 4)).astype("f")
    matrices = tuple(rng.normal(0, 0.4, (2, UNITS + 4, gates * UNITS)).astype("f") for gates in cell.gates)
    mask = jnp.asarray(rng.random((2, 3, UNITS)) > 0.3) / 0.7

    def gradient(run):
        def loss(*both):
            hidden, last = run(*both, mask, jnp.int32(0))
            return jnp.sin(hidden).sum() + (last**2).sum()

        return jax.jit(jax.grad(loss, (0, 1)))(matrices, inputs)

    with jax.default_matmul_precision("highest"):
        fast = gradient(lambda *arguments: recur(cell._replace(unroll=unroll), *arguments))
        plain = gradient(lambda *arguments: scan_cell(cell, *arguments)[0])
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, atol=2e-5, rtol=1e-4), fast, plain)


def test_starting_weights_are_glorot_with_an_open_forget_gate_and_a_silent_smooth_head():
    layout = WeightLayout.of(Network("bilstm", 32, 1, smooth_head=True), windows())
    start = layout.named(layout.initial(np.random.default_rng(0)))
    assert start["layer_0.recurrent_0"].var() == pytest.approx(2 / (32 + 128), rel=0.05)
    np.testing.assert_array_equal(start["layer_0.bias_0"], np.tile(np.arange(128) < 32, (2, 1, 1)))
    assert not start["head.kernel"].any()


@pytest.mark.parametrize("kind", ["rnn", "tdnn", "mlp"])
@pytest.mark.parametrize(("places", "masks"), [(("input", "output"), 3), (("input",), 2), (("output",), 2)])
def test_a_signal_between_two_layers_is_masked_once(kind, places, masks):
    """One input reaches the output through two layers of one unit, unless a mask on the way drops it."""
    network = Network(kind, 1, 2, dropout_on=places)
    inputs = Inputs(np.ones((20_000, 1, 1), "f"), np.zeros((20_000, 0), "f"), np.zeros((20_000, 1, 0), "f"))
    shapes = WeightLayout.of(network, inputs).shapes
    params = unflatten_dict({name: np.full(own, "bias" not in name, "f") for name, own in shapes.items()}, sep=".")
    location, _ = jax.jit(network.apply)({"params": params}, inputs, 1, 0.3, jax.random.key(0))
    assert np.mean(location > 0) == pytest.approx(0.7**masks, abs=0.015)


def trained(kind, rate, places, units=UNITS):
    weights = flatten_dict(random_params(Network(kind, units, 1), windows(channels=1))["params"], sep=".")
    return Trained(kind, units, 1, "tanh", rate, False, places, (weights,))


@pytest.mark.parametrize(
    ("kind", "place", "outcomes"), [("lstm", "recurrent", 4), ("gru", "input", 2), ("tdnn", "input", 2)]
)
def test_a_mask_is_held_along_the_sequence_and_the_path(kind, place, outcomes):
    """With two units there are four recurrent masks, and with one channel two input masks: no more paths than that."""
    passes = trained(kind, 0.5, (place,), units=2).sample(windows(1, 1), horizon=3, passes=1000, seeds=np.array([7]))
    assert passes.shape == (1, 1000, 3)
    assert len(np.unique(passes[0].round(5), axis=0)) == outcomes


def test_output_dropout_is_unbiased():
    network, inputs = trained("gru", 0.3, ("output",)), windows(channels=1)
    passes = network.sample(inputs, 1, 4000, np.arange(3))
    assert (np.abs(passes.mean(1) - network.predict(inputs, 1)[0]) < 4 * passes.std(1) / np.sqrt(4000)).all()


def test_a_recursive_forecast_feeds_itself_back():
    network, inputs = trained("rnn", 0.0, ()), windows(channels=1)
    path = network.predict(inputs, 2)[0]
    moved = inputs._replace(sequence=np.concatenate([inputs.sequence[:, 1:], path[:, :1, None]], 1).astype("f"))
    np.testing.assert_allclose(path[:, 1], network.predict(moved, 1)[0][:, 0], atol=1e-5)
