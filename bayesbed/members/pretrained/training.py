"""Pretraining: simulate examples, then descend the weighted interval score. Both stages can be resumed."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, cast

import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax import serialization
from flax.traverse_util import flatten_dict
from jax import Array
from jaxtyping import Float
from numpy import ndarray
from scipy.special import stdtrit

from bayesbed.core.distribution import LEVELS, MEMBER_DF
from bayesbed.members.pretrained.examples import ROUND, TrainingSet, simulated_examples
from bayesbed.members.pretrained.inputs import Predictors
from bayesbed.members.pretrained.network import GatedNetwork

_GROUP = 48  # simulations that are in memory together; about 1.5 GB
_CHECKPOINT_EVERY = 500  # steps
_LEAST_WEIGHED_SCALE = 0.3  # in usual steps; a site that seems certain must not take over the gradient
_NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)  # Muon's quintic, which drives singular values towards one


@dataclass(frozen=True)
class Recipe:
    """The defaults made the shipped weights."""

    seed: int = 0
    simulations: int = 336
    networks: int = 2  # that learn from the same examples, and whose forecasts are averaged
    steps: int = 4500
    batch: int = 1536
    rate: float = 4e-3
    decay: float = 0.2
    width: int = 256
    depth: int = 3
    decoder_width: int = 128
    decoder_depth: int = 2

    @property
    def sizes(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("width", "depth", "decoder_width", "decoder_depth")}


class Progress(NamedTuple):
    step: int
    parameters: dict
    optimiser: optax.OptState


def interval_score(
    location: Float[Array, "row horizon"], scale: Float[Array, "row horizon"], target: Float[Array, "row horizon"]
) -> Float[Array, "row horizon"]:
    """The weighted interval score of a Student-t: twice the mean pinball loss over the hubs' levels."""
    levels = np.float32(LEVELS)
    error = (target - location)[..., None] - scale[..., None] * np.float32(stdtrit(MEMBER_DF, LEVELS))
    return 2 * (error * (levels - (error < 0))).mean(-1)


def pretrain(recipe: Recipe, folder: Path, say: Callable[[str], None]) -> dict[str, ndarray]:
    """The networks' weights in half precision. `folder` keeps the examples and the latest checkpoints."""
    folder.mkdir(parents=True, exist_ok=True)
    networks = {str(number): _trained(recipe, number, folder, say) for number in range(recipe.networks)}
    return {name: np.asarray(values, np.float16) for name, values in flatten_dict(networks, sep="/").items()}


def _trained(recipe: Recipe, number: int, folder: Path, say: Callable[[str], None]) -> dict:
    """One network's parameters. Its number decides where it starts and the order of its examples."""
    network = GatedNetwork(**recipe.sizes, dtype=jnp.bfloat16)
    optimiser = _optimiser(recipe)

    def loss(parameters: dict, batch: TrainingSet) -> tuple[Array, Array]:
        """Each score counts relative to its forecast's width, so that calm wards matter as much as wild ones."""
        location, scale = cast(tuple[Array, Array], network.apply(parameters, batch.inputs))
        seen = ~jnp.isnan(batch.target)
        score = interval_score(location, scale, jnp.nan_to_num(batch.target)) * seen
        unit = scale + _LEAST_WEIGHED_SCALE
        weighed = score / jax.lax.stop_gradient(unit)
        return weighed.sum() / seen.sum(), jnp.log(score + 0.1).mean(where=seen)

    def descend(parameters: Any, state: Any, batch: TrainingSet) -> tuple[Any, Any, Array]:
        gradient, log_score = jax.grad(loss, has_aux=True)(parameters, batch)
        updates, state = optimiser.update(gradient, state, parameters)
        return optax.apply_updates(parameters, updates), state, log_score

    descend = jax.jit(descend, donate_argnums=(0, 1))
    parameters = jax.jit(network.init)(
        jax.random.key(recipe.seed + number), _rows(_simulation(recipe.seed, 0, folder), np.arange(2)).inputs
    )
    progress = Progress(0, parameters, optimiser.init(parameters))
    checkpoint = folder / ("-".join(map(str, (vars(recipe) | {"networks": number}).values())) + ".msgpack")
    if checkpoint.exists():
        progress = serialization.from_bytes(progress, checkpoint.read_bytes())

    done, parameters, state = progress
    scores = []
    for step, batch in zip(range(done + 1, recipe.steps + 1), _batches(recipe, number, folder, done), strict=False):
        parameters, state, score = descend(parameters, state, batch)
        scores.append(float(score))
        if step % _CHECKPOINT_EVERY == 0 or step == recipe.steps:
            _replace(checkpoint, serialization.to_bytes(Progress(step, parameters, state)))
            say(
                f"Network {number + 1}, step {step:,}: log score {np.mean(scores):.4f}, {time.process_time():.0f} CPU s"
            )
            scores.clear()
    return parameters


def _batches(recipe: Recipe, network: int, folder: Path, done: int) -> Iterator[TrainingSet]:
    """The batches after the first `done`. Simulations are loaded a group at a time, and shuffled within it."""
    groups = max(round(recipe.simulations / _GROUP), 1)
    rng = np.random.default_rng([recipe.seed, network])
    step = 0
    while True:
        order = rng.permutation(recipe.simulations)
        order = order[np.argsort(order % len(ROUND), kind="stable")]  # so that every group has every frequency
        for group in range(groups):
            parts = [_simulation(recipe.seed, int(number), folder) for number in order[group::groups]]
            examples = jax.tree.map(lambda *columns: np.concatenate(columns), *parts)
            parts.clear()
            shuffled = rng.permutation(len(examples.target))
            for first in range(0, len(shuffled) - recipe.batch + 1, recipe.batch):
                step += 1
                if step > done:
                    yield _rows(examples, shuffled[first : first + recipe.batch])


def _simulation(seed: int, number: int, folder: Path) -> TrainingSet:
    """A simulation's examples. They are made once, and kept as a file."""
    path = folder / f"examples-{seed}-{number}.npz"
    if not path.exists():
        inputs, target = simulated_examples(ROUND[number % len(ROUND)], (seed, number))
        unfinished = path.with_suffix(".part.npz")
        np.savez(unfinished, target=target, **inputs._asdict())
        unfinished.replace(path)
    with np.load(path) as kept:
        return TrainingSet(Predictors(*(kept[name] for name in Predictors._fields)), kept["target"])


def _rows(examples: TrainingSet, rows: ndarray) -> TrainingSet:
    return jax.tree.map(lambda part: part[rows], examples)


def _replace(path: Path, content: bytes) -> None:
    unfinished = path.with_suffix(".part")
    unfinished.write_bytes(content)
    unfinished.replace(path)


def _optimiser(recipe: Recipe) -> optax.GradientTransformation:
    """Muon for the hidden layers, and Adam for the output layer. The rate falls linearly to zero."""
    warm_up = min(100, recipe.steps // 2)
    rising = optax.linear_schedule(0, recipe.rate, warm_up)
    falling = optax.linear_schedule(recipe.rate, 0, recipe.steps - warm_up)
    muon = optax.chain(optax.trace(0.9, nesterov=True), optax.stateless_with_tree_map(_orthogonalised))

    def method(path: tuple, _: Array) -> str:
        return "adam" if "output" in jax.tree_util.keystr(path) else "muon"

    return optax.chain(
        optax.clip_by_global_norm(1),
        optax.partition(
            {"muon": muon, "adam": optax.scale_by_adam(b2=0.99)}, lambda tree: jax.tree.map_with_path(method, tree)
        ),
        optax.add_decayed_weights(recipe.decay),
        optax.scale_by_learning_rate(optax.join_schedules([rising, falling], [warm_up])),
    )


def _orthogonalised(update: Float[Array, "rows columns"], parameters: Array | None) -> Float[Array, "rows columns"]:
    """As optax.contrib.muon, at the size of an Adam step, but in bfloat16: in float32 it outweighs the gradient."""
    tall = update.shape[0] > update.shape[1]
    x = update.T if tall else update
    x = (x / (jnp.linalg.norm(x) + 1e-9)).astype(jnp.bfloat16)
    a, b, c = _NEWTON_SCHULZ
    for _ in range(5):
        gram = x @ x.T
        x = a * x + (b * gram + c * gram @ gram) @ x
    return (x.T if tall else x).astype(jnp.float32) * 0.2 * max(update.shape) ** 0.5
