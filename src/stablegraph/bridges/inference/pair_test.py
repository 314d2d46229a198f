"""The test of a pair: do its two variables still correlate once the question's other variables are held fixed?

A question supplies the `Residuals`. For normal, independent rows the test is the t-test of their correlation, or
Wilks' test if a variable has several columns. Each correction below can only raise the p-value. The estimate, its
interval and the p-value all come from here, so they agree. All arrays have a row for each pair.
"""

from typing import NamedTuple

import numpy as np

from stablegraph.bridges.preprocessing.design import Design
from stablegraph.data.arrays import Array

NORMAL_95 = 1.959964
# With less of its variance left than this, a column is a function of what was held fixed, up to rounding.
SPENT = 1e-4


class Residuals(NamedTuple):
    """What is left of each pair's columns. The first `width` are those of its first variable."""

    values: Array  # pairs by columns by rows, and 0 in the rows that lack either variable
    gram: Array  # pairs by columns by columns: their products, on a scale where a column began with 1
    width: int
    present: Array  # pairs by rows: whether the row holds both variables
    freedom: Array  # the rows, less all that was estimated
    attenuation: Array | float = 1.0  # the factor by which empty cells shrank the correlation in `gram`


class Strength(NamedTuple):
    r: Array  # the correlation of the two variables' first columns
    wilks: Array  # Wilks' Λ, which for two single columns is 1 − r²


class Result(NamedTuple):
    """NaN for a pair that can't be measured."""

    partial_r: Array  # NaN too where a link of several columns shows no direction
    low: Array  # its 95% interval
    high: Array
    size: Array  # the size of `partial_r` or, with several columns, √(1 − Λ)
    p_value: Array
    uncorrected_p: Array
    rows: Array  # that hold both variables
    effective_rows: Array  # how many independent rows of equal variance those are worth


def pair_test(
    residuals: Residuals,
    design: Design,
    usual_ratio: float = 1,
    variables: tuple[Array, Array] | None = None,
    strength: Strength | None = None,
) -> Result:
    """`usual_ratio` is the `variance_ratio` of a typical pair. `variables` are the two before anything was held fixed.

    `strength` takes the place of the residuals' own, where a question has a better estimate of it.
    """
    own_strength, x, y = canonical(residuals)
    r, wilks = allow_for_empty_cells(strength or own_strength, residuals.attenuation)
    wilks = np.where(np.isnan(own_strength.wilks), np.nan, wilks)
    shapes = shapes_of(x, y, variables, residuals.present)
    widths = residuals.width, residuals.gram.shape[1] - residuals.width
    rows, freedom, size = residuals.present.sum(axis=1), residuals.freedom, np.sqrt(1 - wilks)

    # Unequal variances make the rows count for fewer.
    ratio, ratio_error = variance_ratio(x, y, rows)
    shared_ratio = np.maximum(max(usual_ratio, 1), variance_ratio_of_sites(x, y, residuals.present, design))
    effective_rows = freedom / np.maximum(shared_ratio, ratio - ratio_error)
    p_value = wilks_p_value(wilks, effective_rows, widths)

    # Rare values make a large correlation less surprising. Like the correction above, this one answers to links that
    # rest on a few rows, so the larger p-value is taken and the two are not multiplied.
    for first, second in shapes:
        as_if_normal = allow_for_rare_values(size, first, second, rows, freedom / shared_ratio)
        p_value = np.maximum(p_value, wilks_p_value(1 - as_if_normal**2, freedom / shared_ratio, widths))

    if design.subject_of is not None:
        subjects = np.maximum((sums_by(residuals.present, design.subject_of) > 0).sum(axis=1), 2)
        subject_ratio = np.max([variance_ratio_of_subjects(*each, rows, design.subject_of) for each in shapes], axis=0)
        subject_ratio *= subjects / (subjects - 1)
        effective_rows = np.minimum(effective_rows, freedom / subject_ratio)
        # The same t statistic as with that many rows, but with the degrees of freedom of the subjects.
        odds = (1 - wilks) / wilks * freedom / subject_ratio / subjects
        p_value = np.maximum(p_value, wilks_p_value(1 / (1 + odds), subjects, widths))

    r = np.where(np.isnan(p_value), np.nan, r)
    if widths == (1, 1):
        size = np.abs(r)
        low, high = _interval(r, error_that_agrees(_fisher(r), p_value, effective_rows))
    else:
        r, low, high = _straight_part(r, p_value, effective_rows)
    return Result(r, low, high, size, p_value, wilks_p_value(wilks, freedom, widths), rows, effective_rows)


def wilks_p_value(wilks: Array, freedom: Array, widths: tuple[int, int]) -> Array:
    """By Rao's (1951) F, which is exact unless both variables have three or more columns.

    For two single columns it is the two-sided t-test of r, with `freedom` − 1 degrees of freedom.
    """
    from scipy.special import betainc

    product, squares = widths[0] * widths[1], widths[0] ** 2 + widths[1] ** 2
    root = np.sqrt((product**2 - 4) / (squares - 5)) if squares > 5 else 1
    denominator = (freedom - (sum(widths) + 1) / 2) * root - product / 2 + 1
    p_value = betainc(np.maximum(denominator, 1e-9) / 2, product / 2, wilks ** (1 / root))
    return np.asarray(p_value)


def canonical(residuals: Residuals) -> tuple[Strength, Array, Array]:
    """The pair's strength, and the combinations of each variable's columns that correlate most, standardised.

    Λ = Π (1 − ρ²) over the canonical correlations ρ (Hotelling 1936). The combinations correlate positively.
    """
    values, gram, width = residuals.values, residuals.gram, residuals.width
    one, other = whitening(gram[:, :width, :width]), whitening(gram[:, width:, width:])
    left, correlations, right = np.linalg.svd(one @ gram[:, :width, width:] @ other.mT)
    x = ((left.mT[:, :1] @ one).astype(values.dtype) @ values[:, :width])[:, 0]
    y = ((right[:, :1] @ other).astype(values.dtype) @ values[:, width:])[:, 0]
    rows = residuals.present.sum(axis=1)
    measured = one.any(axis=(1, 2)) & other.any(axis=(1, 2)) & (residuals.freedom > gram.shape[1])
    wilks = np.where(measured, np.maximum(1 - correlations**2, 1e-12).prod(axis=1), np.nan)
    r = gram[:, 0, width] / np.sqrt(np.maximum(gram[:, 0, 0] * gram[:, width, width], SPENT**2))
    return Strength(r, wilks), standardised(x, rows), standardised(y, rows)


def whitening(gram: Array) -> Array:
    """For each matrix of products, the combinations of the columns that are orthonormal, or 0 where spent."""
    variances, directions = np.linalg.eigh(gram)
    return np.asarray(directions.mT * ((variances > SPENT) / np.sqrt(np.maximum(variances, SPENT)))[..., None])


def standardised(values: Array, rows: Array) -> Array:
    """With a mean square of 1 over the `rows` that are not left out."""
    scale = np.sqrt(np.maximum(rows, 1) / np.maximum(np.vecdot(values, values), 1e-20))
    return np.asarray(values * scale[:, None].astype(values.dtype))


def allow_for_empty_cells(strength: Strength, attenuation: Array | float) -> Strength:
    """Undo the shrinking of a correlation by rows in which only one of the two variables can vary."""
    wilks = np.maximum(1 - (1 - strength.wilks) / attenuation**2, 1e-12)
    return Strength(np.clip(strength.r / attenuation, -1, 1), wilks)


def variance_ratio(x: Array, y: Array, rows: Array) -> tuple[Array, Array]:
    """The variance of the slope as the rows show it, over what equal variances would give, and its standard error.

    This is White's (1980) sandwich: the mean of x²·e², where e is the residual of y on x, and both are standardised.
    """
    x, errors = _regression(x, y, rows)
    squares, squared_errors, rows = x * x, errors * errors, np.maximum(rows, 1)
    kurtoses = np.vecdot(squares, squares) / rows * np.vecdot(squared_errors, squared_errors) / rows
    return np.vecdot(squares, squared_errors) / rows, np.sqrt(np.maximum(kurtoses - 1, 0) / rows)


def usual_variance_ratio(ratios: Array, errors: Array) -> float:
    """The weighted mean of many pairs' ratios, less its standard error.

    It is above 1 where some rows are wild in every variable. One pair's own rows are too few to show that reliably.
    """
    weights = 1 / np.maximum(errors, 1e-3) ** 2
    return float(weights @ ratios / weights.sum() - weights.sum() ** -0.5) if len(ratios) else 1.0


def variance_ratio_of_sites(x: Array, y: Array, present: Array, design: Design) -> Array:
    """The same ratio if each site has variances of its own, as when two mutations occur in one tissue only.

    It is n · Σ_s X_s·E_s / (n_s − 1) over (Σ_s X_s · Σ_s E_s), for the sums of squares X_s and E_s in site s.
    """
    if design.environment_of.min() == design.environment_of.max():
        return np.ones(len(x))
    x, errors = _regression(x, y, present.sum(axis=1))
    squares, squared_errors, sizes = (sums_by(each, design.environment_of) for each in (x * x, errors**2, present))
    freedom = np.maximum(sizes - 1, 0)
    shared = (squares * squared_errors / np.maximum(freedom, 1)).sum(axis=1)
    return np.asarray(shared * freedom.sum(axis=1) / np.maximum(sizes.sum(axis=1), 1) ** 2)


def variance_ratio_of_subjects(x: Array, y: Array, rows: Array, subject_of: Array) -> Array:
    """The same ratio with x·e summed over each subject's rows (Liang and Zeger 1986)."""
    x, errors = _regression(x, y, rows)
    sums = sums_by(x * errors, subject_of)
    return np.asarray(np.maximum(np.vecdot(sums, sums) / np.maximum(rows, 1), 1e-9))


def _regression(x: Array, y: Array, rows: Array) -> tuple[Array, Array]:
    """The variable with the longer tails, and the standardised residual of the other one on it.

    The other way round, a real link that a rare variable has in a few rows would look like unequal variances.
    """
    xx, yy = x * x, y * y
    # This is Σ x⁴ − Σ y⁴. Normal scores tie on that, so a last small term lets the data decide, and not rounding.
    swap = (np.vecdot(xx - yy, xx + yy + 0.01 * xx * yy) < 0)[:, None]
    x, y = np.where(swap, y, x), np.where(swap, x, y)
    slope = np.vecdot(x, y) / np.maximum(rows, 1).astype(x.dtype)
    return x, standardised(y - slope[:, None] * x, rows)


def allow_for_rare_values(size: Array, x: Array, y: Array, rows: Array, freedom: Array) -> Array:
    """The correlation that is as rare in normal variables as `size` is in variables with the shapes of x and y.

    Two rare variables can meet by chance in a row or two, which gives a huge correlation. If the rows are shuffled,
    z = r·√n has the skewness γ = skew(x)·skew(y) / √n and the excess kurtosis κ = kurt(x)·kurt(y) / n. We take z to be
    a difference of two Poisson counts with those moments, whose cumulant function is
    K(t) = (cosh at − 1 + b·(sinh at − at)) / a², with a² = κ and b = γ / a. The normal deviate with the same tail is
    about √(2·(t·z − K(t))) where K′(t) = z (Daniels 1954). For two rare flags that is the G-test.
    """
    rows, freedom = np.maximum(rows, 1), np.maximum(freedom, 1)
    skewness = np.vecdot(x * x, x) / rows * np.vecdot(y * y, y) / rows / np.sqrt(freedom)
    kurtosis = (np.vecdot(x * x, x * x) / rows - 3) * (np.vecdot(y * y, y * y) / rows - 3) / freedom
    a = np.sqrt(np.maximum(np.maximum(kurtosis, np.maximum(skewness, 0) ** 2), 1e-8))
    b, z = np.clip(skewness / a, -1 + 1e-6, 1), size * np.sqrt(freedom)
    at = np.log((a * z + b + np.sqrt((a * z + b) ** 2 + 1 - b**2)) / (1 + b))
    cumulant = (np.cosh(at) - 1 + b * (np.sinh(at) - at)) / a**2
    deviate = np.sqrt(np.maximum(2 * (at / a * z - cumulant), 0))
    return np.asarray(np.minimum(deviate / np.sqrt(freedom), size))


def shapes_of(x: Array, y: Array, variables: tuple[Array, Array] | None, present: Array) -> list[tuple[Array, Array]]:
    """The residuals and the variables themselves, each standardised and with the sign of its residual.

    A fit bends towards its wildest rows and subjects, and so hides them. The corrections therefore look at both.
    """
    if variables is None:
        return [(x, y)]
    first, second = (
        standardised(variable * present * np.copysign(1, np.vecdot(variable, residual))[:, None], present.sum(axis=1))
        for variable, residual in zip(variables, (x, y), strict=True)
    )
    return [(x, y), (first, second)]


def error_that_agrees(estimate: Array, p_value: Array, rows: Array) -> Array:
    """The standard error at which an estimate's 95% interval leaves out 0 just when p < 0.05."""
    from scipy.special import ndtri

    deviate = -ndtri(p_value / 2)
    # A p-value of 1, or one too small for floating point, sets no scale. Fisher's own standard error then serves.
    usable = (deviate > 1e-3) & np.isfinite(deviate)
    return np.where(usable, np.abs(estimate) / np.where(usable, deviate, 1), np.maximum(rows - 2, 1) ** -0.5)


def _straight_part(r: Array, p_value: Array, rows: Array) -> tuple[Array, Array, Array]:
    """For a variable with a curve, the correlation of its straight part, unless that would contradict the p-value."""
    low, high = _interval(r, np.maximum(rows - 2, 1) ** -0.5)
    agrees = (low * high > 0) == (p_value < 0.05)
    return np.where(agrees, r, np.nan), np.where(agrees, low, np.nan), np.where(agrees, high, np.nan)


def _interval(r: Array, error: Array) -> tuple[Array, Array]:
    return np.tanh(_fisher(r) - NORMAL_95 * error), np.tanh(_fisher(r) + NORMAL_95 * error)


def _fisher(r: Array) -> Array:
    return np.asarray(np.arctanh(np.clip(r, -1 + 1e-12, 1 - 1e-12)))


def sums_by(values: Array, label_of: Array, labels: int = 0) -> Array:
    """For each pair, the sums over the rows with each label from 0 up."""
    order, sizes = np.argsort(label_of, kind="stable"), np.bincount(label_of, minlength=labels)
    sums = np.zeros((len(values), len(sizes)))
    starts = (np.cumsum(sizes) - sizes)[sizes > 0]
    sums[:, sizes > 0] = np.add.reduceat(values[:, order], starts, axis=1, dtype=float)
    return sums
