"""The network, the algebra and the updates, each against an independent calculation."""

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from pbpbench.models.lm import linalg, weight_form
from pbpbench.models.lm.network import TanhNetwork, apply_tanh, input_block
from pbpbench.models.lm.objective import COLLAPSED_ALPHA, LaplaceEvidence
from pbpbench.models.lm.row_form import RowForm
from pbpbench.models.lm.training import Descent
from pbpbench.models.lm.weight_form import WeightForm

seeds = st.integers(0, 2**31)
networks = st.builds(
    TanhNetwork,
    st.integers(1, 4),
    st.lists(st.integers(1, 4), max_size=3).map(tuple),
    st.booleans(),
)


def plain_outputs(network, weights, X):
    """The documented layout of the weights, read one unit at a time."""
    remaining = iter(weights)

    def unit(inputs):
        return sum(next(remaining) * column for column in inputs.T) + next(remaining)

    signal = X
    for size in network.hidden_sizes:
        signal = np.tanh(np.column_stack([unit(signal) for _ in range(size)]))
    outputs = unit(np.hstack([signal, X]) if network.shortcuts and network.hidden_sizes else signal)
    assert not list(remaining)
    return outputs


def finite_differences(network, weights, X, step=1e-6):
    columns = [
        plain_outputs(network, weights + nudge, X) - plain_outputs(network, weights - nudge, X)
        for nudge in step * np.eye(len(weights))
    ]
    return np.column_stack(columns) / (2 * step)


def problem(network, rows, seed):
    random = np.random.default_rng(seed)
    X, y = random.normal(size=(rows, network.n_inputs)), random.normal(size=rows)
    return X, y, random.normal(0, 0.5, network.n_weights)


@given(networks, st.integers(1, 20), seeds)
def test_outputs_and_jacobian_match_finite_differences(network, rows, seed):
    X, _, weights = problem(network, rows, seed)
    layers, jacobian = network.layers(weights), np.full((network.n_weights, rows), np.nan)
    outputs, signals = network.forward(layers, input_block(X))
    network.jacobian(layers, signals, out=network.layers(jacobian))
    np.testing.assert_allclose(outputs, plain_outputs(network, weights, X), atol=1e-12)
    np.testing.assert_allclose(jacobian.T, finite_differences(network, weights, X), atol=1e-7)


@pytest.mark.parametrize("kept_activations", [0, 20_000, 2**22])
def test_blocks_add_up_to_the_whole_gram(monkeypatch, kept_activations):
    monkeypatch.setattr(weight_form, "_KEPT_ACTIVATIONS", kept_activations)
    network = TanhNetwork(4, (6, 3), shortcuts=True)
    X, y, weights = problem(network, 2 * network.block_rows + network.block_rows // 2, seed=0)
    squares = WeightForm(network, X, y)
    squares.evaluate(2 * weights)  # Nothing of an earlier point may linger.
    squares.expand()
    sse = squares.evaluate(weights)
    squares.expand()
    residuals = plain_outputs(network, weights, X) - y
    whole = np.column_stack([finite_differences(network, weights, X), residuals])
    assert sse == pytest.approx(residuals @ residuals / 2)
    np.testing.assert_allclose(squares.gram, np.tril(whole.T @ whole), atol=1e-5)


@pytest.mark.parametrize("size", [1, 2, 81, 333])
def test_algebra_matches_numpy(size):
    random = np.random.default_rng(size)
    root, vector = random.normal(size=(size, 2 * size)), random.normal(size=size)
    matrix = root @ root.T
    shifted = linalg.ShiftedGram(np.asfortranarray(np.tril(matrix)), size)
    whole = 2 * matrix + 3 * np.eye(size)
    assert shifted.factorise(2, 3)
    np.testing.assert_allclose(whole @ shifted.solve(vector), vector, atol=1e-10)
    inverse_factor, log_determinant = shifted.invert(2, 3)
    np.testing.assert_allclose(inverse_factor.T @ inverse_factor, np.linalg.inv(whole), atol=1e-10)
    assert log_determinant == pytest.approx(np.linalg.slogdet(whole)[1])
    assert not shifted.factorise(-1, 0)


@pytest.mark.parametrize("matrix", [np.eye(3), np.eye(3, dtype=np.float32, order="F")])
def test_blas_is_never_handed_another_layout(matrix):
    with pytest.raises(TypeError, match="Fortran order"):
        linalg.ShiftedGram(matrix, 3)


@pytest.mark.parametrize("form", [WeightForm, RowForm])
@given(networks, st.booleans(), seeds)
def test_a_step_is_the_damped_newton_step(form, network, free_bias, seed):
    X, y, weights = problem(network, 15, seed)
    descent = Descent(form(network, X, y, free_output_bias=free_bias), weights)
    descent.objective.alpha, descent.objective.beta = 0.7, 3.0
    assert descent.step() > 0
    J, residuals = finite_differences(network, weights, X), plain_outputs(network, weights, X) - y
    decay = np.append(np.full(len(weights) - 1, 0.7), 0.0 if free_bias else 0.7)
    damped = 3.0 * J.T @ J + np.diag(decay + 10 * descent.mu)
    expected = weights - np.linalg.solve(damped, 3.0 * J.T @ residuals + decay * weights)
    np.testing.assert_allclose(descent.weights, expected, atol=1e-5)


def test_at_the_optimum_the_weights_and_the_damping_are_kept():
    network = TanhNetwork(2, (3,))
    X, _, _ = problem(network, 9, seed=0)
    zeros = np.zeros(network.n_weights)
    descent = Descent(WeightForm(network, X, np.zeros(9)), zeros)
    assert (descent.step(), descent.mu, descent.weights.any()) == (0.0, 0.005, False)


def test_duplicate_columns_raise_the_damping_and_training_goes_on():
    x = np.random.default_rng(0).normal(size=(50, 1))
    descent = Descent(WeightForm(TanhNetwork(8, ()), np.tile(x, 8), 2 * x[:, 0]), np.zeros(9))
    descent.objective.alpha, descent.objective.beta, descent.mu = (
        1e-12,
        1e10,
        1e-15,
    )  # H is singular to rounding.
    assert descent.step() > 0.99
    assert descent.mu > 1e-15
    assert np.isfinite(descent.evidence().log_evidence)


@given(networks, st.floats(-3, 4), st.floats(-2, 4), st.booleans(), seeds)
def test_both_rules_move_alpha_the_same_way_and_em_less(network, log_a, log_b, free_bias, seed):
    X, y, weights = problem(network, 12, seed)
    descent = Descent(WeightForm(network, X, y, free_output_bias=free_bias), weights)
    descent.objective.alpha, descent.objective.beta = 10**log_a, 10**log_b
    evidence = descent.evidence()
    common, em = (evidence.next_alpha(rule) - descent.objective.alpha for rule in ("common", "em"))
    assume(abs(common) > 1e-9 * descent.objective.alpha)
    assert 0 < em / common < 1


def test_updates_stay_positive_and_finite_at_the_edges():
    def evidence(**changes):
        usual = {"alpha": 1.0, "beta": 4.0, "sse": 0.5, "ssw": 1.0, "trace": 10.0}
        return LaplaceEvidence(
            **usual | changes, log_determinant=0, n_rows=10, n_weights=20, n_free=0
        )

    assert evidence().next_beta(1e10) == pytest.approx(10 / (1 + 10 / 4))  # γ = N
    assert evidence(trace=15.0, sse=0.0).next_beta(1e10) == 1e10
    assert evidence(ssw=0.0).next_alpha("common") == COLLAPSED_ALPHA
    assert evidence(trace=20.000001).next_alpha("common") == COLLAPSED_ALPHA  # γ rounds below 0


def test_nguyen_widrow_units_have_the_prescribed_length_and_spread():
    network = TanhNetwork(2, (9,))
    hidden, _ = network.layers(network.nguyen_widrow_weights(0.1, np.random.RandomState(0)))
    np.testing.assert_allclose(np.hypot(hidden[:, 0], hidden[:, 1]), 0.7 * 3)
    np.testing.assert_allclose(abs(hidden[:, 2]), abs(np.linspace(-2.1, 2.1, 9)), atol=1e-12)


def test_the_compiled_tanh_is_exact_to_rounding_at_every_size():
    sizes = np.concatenate([np.geomspace(1e-300, 1e300, 601), np.linspace(0, 20, 2001), [np.inf]])
    values = np.concatenate([[np.nan], sizes, -sizes])
    expected = np.tanh(values)
    apply_tanh(values)
    np.testing.assert_allclose(values, expected, rtol=1e-15)


@pytest.mark.parametrize(("name", "size"), [("int", 4), ("int64_t", 8), ("npy_int64", 8)])
def test_the_width_of_blas_integers_is_read_from_the_signature(name, size):
    signature = f"void (char *, {name} *, __pyx_t_5scipy_d *, {name} *, {name} *)"
    assert np.dtype(linalg.integer_type(signature.encode())).itemsize == size
