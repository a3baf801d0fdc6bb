"""Fitting a peak of the heat capacity to the enthalpy itself, whose noise is not amplified.

The heat capacity is a straight line, plus a step as at a glass transition, plus a peak at that
step, which may be skewed and have long or short tails. Temperatures run from 0 to 1 here.
"""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from numpy.polynomial.legendre import legval
from scipy.fft import dct
from scipy.optimize import approx_fprime, least_squares, minimize_scalar
from scipy.special import expit, logsumexp

from polyjax.estimates import Estimate, NotMeasurable
from polyjax.regression import fit_series, noise_weights

# The chances that noise gives so large an area, and such a rise above each side, at one given
# place. They are small because many places are tried.
_FALSE_AREA, _FALSE_RISE = 2e-5, 0.01

# The parameters: a parabola, the step and the area; place, log width, skew and log tails; ripples.
_BASELINE, _LINEAR, _SHAPE = 3, 5, slice(5, 9)
_SHAPE_PRIORS = np.array([0.35, 0.25])
_RIPPLES, _RIPPLE = 4, 0.1  # let a real peak depart from that shape, by so much of its area
_FEWEST_BLOCKS = 2  # across a peak whose top can be seen
_WIDEST = 0.12  # the full width at half height is 3.5 times this
_LEAST_RISE = 0.1  # of the height; less may be the bend of a baseline
_LEAST_AREA = 0.005  # of the whole change of the enthalpy; less may be the corner of a kink
_LEAP = 4  # times any leap of the temperature there, as in cooling by steps, is no latent heat
_LARGEST_ERROR = 0.25  # of the height

_Blocks = Float[np.ndarray, "blocks points"]
"""The temperatures at some points of each block of rows."""


class Peak(NamedTuple):
    place: Estimate
    height: Estimate | None
    """None if the peak is too sharp for the rows, or for their noise."""


def fit_peak(
    temperatures: _Blocks,
    enthalpies: Float[np.ndarray, " blocks"],
    measured: Float[np.ndarray, " blocks"],
) -> Peak:
    """`temperatures` are those of the smooth ramp, and `measured` those of the record."""
    best = _refine(temperatures, enthalpies, _scan(temperatures, enthalpies))
    place, width = _top(best), 3.5 * np.exp(best[_LINEAR + 1])
    sides = [np.linspace(end, place, 40) for end in (0, 1)]
    feet = np.array([side[_slope(side, best).argmin()] for side in sides])

    def features(parameters: np.ndarray) -> np.ndarray:
        top = _top(parameters)
        height, *lowest = _slope(np.append(top, feet), parameters)
        return np.array([top, height, *((1 - _LEAST_RISE) * height - each for each in lowest)])

    def model(parameters: np.ndarray) -> np.ndarray:
        return _enthalpy(temperatures, parameters).mean(axis=1)

    # About its best parameters the model is linear, so the errors are those of a linear fit.
    steps, priors = np.full(len(best), 1e-4), np.full(len(best), np.inf)
    steps[_LINEAR] *= width
    priors[_LINEAR:] = 1, 1, *_SHAPE_PRIORS, *[_RIPPLE * abs(best[_LINEAR - 1]) + 1e-9] * _RIPPLES
    linear = fit_series(approx_fprime(best, model, steps), enthalpies - model(best), priors)
    found, gradients = features(best), approx_fprime(best, features, steps)
    doubt = max(linear.chance_below(gradients[side], -found[side]) for side in (2, 3))
    terms = _terms(temperatures, best[_SHAPE]).mean(axis=1)
    area, leap = fit_series(terms, enthalpies), np.linalg.lstsq(terms, measured)[0][-1]
    is_resolved = width > _FEWEST_BLOCKS / len(enthalpies)
    if (
        not width / 2 < place < 1 - width / 2
        or best[_LINEAR - 1] < _LEAST_AREA + _LEAP * max(leap, 0)
        or area.chance_below(np.eye(_LINEAR)[-1]) > _FALSE_AREA
        or (doubt > _FALSE_RISE if is_resolved else min(found[2:]) < 0)
    ):
        raise NotMeasurable("The heat capacity has no peak that stands out from its noise.")
    if not is_resolved:
        return Peak(Estimate.of(place, max(width, 1 / len(enthalpies)) / 3), None)
    shifts = (linear.estimate(each) for each in gradients[:2])
    top, height = (
        Estimate.of(at + by.value, by.error) for at, by in zip(found, shifts, strict=False)
    )
    return Peak(top, height if height.error < _LARGEST_ERROR * height.value else None)


def _terms(x: np.ndarray, shape: np.ndarray) -> np.ndarray:
    """What the enthalpy is made of, along a new last axis."""
    place, log_width, skew, log_tails = shape
    scaled = (x - place) / (width := np.exp(log_width))
    latent = expit(np.sinh((np.exp(log_tails) * np.arcsinh(scaled) - skew).clip(-20, 20)))
    terms = 1.0, x - 0.5, (x - 0.5) ** 2, width * np.logaddexp(0, scaled), latent
    return np.stack(np.broadcast_arrays(*terms), axis=-1)


def _enthalpy(x: np.ndarray, parameters: np.ndarray) -> np.ndarray:
    terms = _terms(x, parameters[_SHAPE])
    latent = terms[..., -1]
    ripples = legval(2 * latent - 1, [0, 0, *parameters[_SHAPE.stop :]])
    return terms @ parameters[:_LINEAR] + latent * (1 - latent) * ripples


def _slope(x: np.ndarray, parameters: np.ndarray) -> np.ndarray:
    step = 1e-3 * np.exp(parameters[_LINEAR + 1])
    return (_enthalpy(x + step, parameters) - _enthalpy(x - step, parameters)) / (2 * step)


def _top(parameters: np.ndarray) -> float:
    place, width = parameters[_LINEAR], np.exp(parameters[_LINEAR + 1])
    found = minimize_scalar(
        lambda shift: -_slope(np.array([place + shift * width]), parameters)[0],
        bounds=(-3, 3),
        options={"xatol": 1e-8},
    )
    return float(place + found.x * width)


def _scan(temperatures: _Blocks, enthalpies: np.ndarray) -> Float[np.ndarray, "4"]:
    """The place and width of the symmetric peak that fits best."""
    widths = _WIDEST / 2 ** np.arange(max(np.log2(_WIDEST * len(enthalpies)), 0) + 1)
    shapes = np.array(
        [[place, np.log(w), 0, 0] for w in widths for place in np.arange(w, 1 - w, 1.5 * w)]
    )
    designs = _terms(temperatures.mean(axis=1), shapes.T[..., None])
    fits = fit_series(designs, enthalpies, shared=_BASELINE)
    evidence = np.where(fits.coefficients[..., -1] > 0, fits.log_evidence, -1e300)
    return shapes[logsumexp(evidence, axis=1).argmax()]


def _refine(temperatures: _Blocks, enthalpies: np.ndarray, shape: np.ndarray) -> np.ndarray:
    """All parameters, without ripples. The kind of noise and the shape are chosen in turn."""
    narrowest = np.log(0.1 / len(enthalpies))
    bounds = [0, narrowest, -1.5, -1], [1, np.log(1.5 * _WIDEST), 1.5, 1]
    for _ in range(3):
        fit = fit_series(_terms(temperatures, shape).mean(axis=1), enthalpies)
        scales = np.sqrt(noise_weights(len(enthalpies))[fit.log_evidence.argmax()])

        def solve(shape: np.ndarray, scales: np.ndarray = scales) -> tuple[np.ndarray, np.ndarray]:
            both = np.column_stack([_terms(temperatures, shape).mean(axis=1), enthalpies])
            both = dct(both, axis=0, norm="ortho") * scales[:, None]
            coefficients = np.linalg.lstsq(both[:, :-1], both[:, -1])[0]
            return coefficients, both[:, :-1] @ coefficients - both[:, -1]

        noise = solve(shape)[1].std() + 1e-12
        shape = least_squares(
            lambda x, noise=noise, solve=solve: np.append(
                solve(x)[1] / noise, x[2:] / _SHAPE_PRIORS
            ),
            shape,
            bounds=bounds,
            x_scale=[np.exp(shape[1]), 1, 1, 1],
            ftol=1e-5,
            max_nfev=30,
        ).x
    return np.concatenate([solve(shape)[0], shape, np.zeros(_RIPPLES)])
