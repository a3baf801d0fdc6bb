"""The idioms that make XLA compile fast code, each in one place."""

from collections.abc import Callable, Sequence
from functools import partial, wraps
from typing import TYPE_CHECKING, Any, ParamSpec, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.core import Tracer
from jax.custom_batching import custom_vmap, sequential_vmap
from jaxtyping import Array, ArrayLike, Bool, Float, Int, Integer, Shaped

from polyjax.errors import NotDifferentiable
from polyjax.runtime.maps import make_room_for_code

if TYPE_CHECKING:
    AnyArray = Any
else:
    AnyArray = Array | np.ndarray  # a kernel's result, on the device or fetched

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")
_Values = TypeVar("_Values")

_GROUP_STEPS = 2.0**36  # leaves room for 10^8 terms


def in_float32(function: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    """Keeps a host function in float32 for users who have switched JAX to 64 bits."""

    @wraps(function)
    def wrapper(*args: _Arguments.args, **kwargs: _Arguments.kwargs) -> _Result:
        with jax.enable_x64(False):
            return function(*args, **kwargs)

    return wrapper


def wide_jit(
    *static: str, threads: bool = True, share_scratch: bool = True
) -> Callable[[Callable[_Arguments, _Result]], Callable[_Arguments, _Result]]:
    """`jax.jit`, with AVX-512 allowed: 1.5x on a CPU that has it.

    Within another transformation it is a plain one: compiler options are the outermost call's.
    Work in small steps is better off without `threads` on a CPU: they would only add CPU time.
    To `share_scratch` halves a CPU's memory, but steps that share it cannot run side by side.
    """
    # JAX 0.12 would otherwise compile a whole loop into one kernel, for one core.
    unwanted = "small-while-loop-hoisting" if threads else "cpu-parallel-task-assigner"
    options = {"xla_cpu_prefer_vector_width": 512, "xla_disable_hlo_passes": unwanted}
    if share_scratch:
        options["xla_cpu_scheduler_type"] = "CPU_SCHEDULER_TYPE_MEMORY_OPTIMIZED"

    def decorate(function: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
        outermost = jax.jit(function, static_argnames=static, compiler_options=options)
        nested = jax.jit(function, static_argnames=static)

        @wraps(outermost)
        @in_float32
        def wrapper(*args: _Arguments.args, **kwargs: _Arguments.kwargs) -> _Result:
            if _is_traced(args, kwargs):
                return nested(*args, **kwargs)
            make_room_for_code()
            return outermost(*args, **kwargs)

        return wrapper

    return decorate


def frame_by_frame(kernel: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    """Under `vmap`, a loop over the batch. Batched searches would copy their sums at each step."""

    @wraps(kernel)
    def wrapper(*args: _Arguments.args, **kwargs: _Arguments.kwargs) -> _Result:
        return (sequential_vmap(kernel) if _is_traced(args, kwargs) else kernel)(*args, **kwargs)

    return wrapper


def _is_traced(*arguments: object) -> bool:
    """Within a `jit` that closes over all arguments, only a new array shows it."""
    new = jax.device_put(np.empty(0, np.int32))
    return any(isinstance(each, Tracer) for each in jax.tree.leaves((new, arguments)))


def fusion_barrier(
    values: _Values, use: Callable[[_Values], _Result], otherwise: _Result | None = None
) -> _Result:
    """`use(values)`, with the values computed once and not again inside each of its loops.

    A branch is the one barrier to fusion that XLA keeps on a CPU. The other branch, which gives
    `otherwise` or zeros, is never taken.
    """
    if jax.default_backend() != "cpu":  # elsewhere it would only make the device wait for the host
        return use(values)
    first = lax.stop_gradient(jax.tree.leaves(values)[0].ravel()[0])
    if otherwise is None:
        use = jax.jit(use, inline=True)  # so that it is traced once
        otherwise = jax.tree.map(jnp.zeros_like, jax.eval_shape(use, values))
    return lax.cond(_opaque_true(first), use, lambda _: otherwise, values)


@custom_vmap
def _opaque_true(value: Shaped[Array, ""]) -> Bool[Array, ""]:
    return lax.population_count(value.astype(jnp.int32)) <= 32


@_opaque_true.def_vmap
def _one_for_the_batch(size: int, is_batched: list[bool], values: Array) -> tuple[Array, bool]:
    """A branch on a batched condition would become a selection, which is no barrier."""
    return _opaque_true(values.ravel()[0]), False


@custom_vmap
def take(values: Array, rows: Int[Array, "..."]) -> Array:
    """`values[rows]` for rows that are in range, without checks that would cost half the time."""
    return values.at[rows].get(mode="promise_in_bounds", wrap_negative_indices=False)


@take.def_vmap
def _take_from_batch(
    size: int, is_batched: list[bool], values: Array, rows: Array
) -> tuple[Array, bool]:
    """As one flat gather: a batched one builds a second index, and does not vectorise."""
    if not is_batched[0]:
        return take(values, rows), True
    rows = rows if is_batched[1] else rows[None]
    offsets = values.shape[1] * lax.broadcasted_iota(rows.dtype, (size, *rows.shape[1:]), 0)
    return take(values.reshape(-1, *values.shape[2:]), rows + offsets), True


def vectorised(values: Float[Array, "*shape"]) -> Float[Array, "*shape"]:
    """The same values, if their size is within 1e-18 and 1e19, from a loop that is vectorised.

    A CPU's compiler unrolls a short last axis into scalar code, unless the loop looks costly.
    """
    if jax.default_backend() != "cpu" or values.dtype != np.float32:
        return values
    return lax.reduce_precision(values, exponent_bits=7, mantissa_bits=23)


def sum_together(terms: Sequence[Int[Array, "*rows n"]]) -> list[Int[Array, "*rows"]]:
    """Sums along the last axis, as one vectorised loop that is fused with what makes the terms.

    XLA does that for a reduction of several operands, and only in integers.
    """
    if len(terms) == 1:
        return [reduce_fused(terms[0], lax.add, np.int32(0))]
    zeros, axis = [np.int32(0)] * len(terms), (terms[0].ndim - 1,)
    return list(lax.reduce(list(terms), zeros, lambda *sides: list(map(lax.add, *sides)), axis))


def reduce_fused(
    values: Integer[Array, "*rows n"], combine: Callable[[Array, Array], Array], neutral: np.integer
) -> Integer[Array, "*rows"]:
    """Like `sum_together`, for one array and any commutative operation.

    The second operand is neutral, and is combined with the first only so that XLA keeps it.
    """
    return lax.reduce(
        [values, jnp.full_like(values, neutral)],
        [neutral, neutral],
        lambda left, right: [combine(combine(*left), combine(*right)), neutral],
        (values.ndim - 1,),
    )[0]


def running_sums(values: Int[Array, "*rows n"]) -> Int[Array, "*rows n"]:
    """`cumsum` along a short last axis, in one vectorised loop."""
    is_earlier = np.tri(values.shape[-1], dtype=np.int32)
    return sum_together([values[..., None, :].astype(jnp.int32) * is_earlier])[0]


def group_sums(
    terms: Float[Array, "values n"],
    groups: Int[Array, " n"] | None = None,
    count: int = 1,
    bound: ArrayLike = 1.0,
) -> Float[Array, "values count"]:
    """The sums of terms within +-`bound`, by group or of all. Groups from `count` on are dropped.

    They are added as long integers, which lose no digits and come out alike in any order.
    """
    steps = jnp.round(terms * (_GROUP_STEPS / bound))
    with jax.enable_x64(True):
        steps, sums = steps.T.astype(jnp.int64), jnp.zeros((count, len(terms)), jnp.int64)
        sums = steps.sum(0)[None] if groups is None else sums.at[groups].add(steps, mode="drop")
        sums = sums.astype(jnp.float32)
    return sums.T * (bound / _GROUP_STEPS)


def map_rows(
    function: Callable[[Array], _Result],
    rows: Shaped[Array, "rows ..."],
    batch: int,
    count: Int[Array, ""] | None = None,
) -> _Result:
    """`function(rows)`, a batch at a time. The last batch overlaps, so nothing is copied to pad.

    With a `count`, a CPU skips the batches after so many rows. A GPU would wait to be told it.
    """
    stop = len(rows) if count is None or jax.default_backend() != "cpu" else count
    batch = min(batch, len(rows))

    def fill(number: Int[Array, ""], results: _Result) -> _Result:
        part = function(lax.dynamic_slice_in_dim(rows, number * batch, batch))
        put = partial(lax.dynamic_update_slice_in_dim, start_index=number * batch, axis=0)
        return jax.tree.map(put, results, part)

    function = jax.jit(function, inline=True)  # so that it is traced once
    shapes = jax.eval_shape(function, rows[:batch])
    empty = jax.tree.map(lambda each: jnp.zeros((len(rows), *each.shape[1:]), each.dtype), shapes)
    return lax.fori_loop(0, -(-stop // batch), fill, empty)


@jax.custom_jvp
def without_gradient(values: _Values) -> _Values:
    """The same values. Differentiating through them raises, where JAX would give silent zeros."""
    return values


@without_gradient.defjvp
def _refuse_gradient(primals: tuple[_Values], tangents: tuple[_Values]) -> tuple[_Values, _Values]:
    raise NotDifferentiable
