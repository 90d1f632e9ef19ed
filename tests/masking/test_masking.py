"""`apply_mask` on NumPy arrays and torch tensors."""

import numpy as np
import pytest
import torch
from support.masks import expected, random_mask

import tokensieve as ts
from tokensieve._masking import tensors

CUDA = pytest.param(
    "cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
)
TORCH_TYPES = [torch.float16, torch.bfloat16, torch.float32, torch.float64]

# Rows and columns of the logits, then rows and words of the mask.
SHAPES = [
    (1, 1, 1, 1),
    (3, 70, 3, 3),
    (2, 64, 2, 2),
    (2, 100, 2, 2),
    (2, 40, 2, 5),
    (3, 4200, 1, 132),
]

VIEWS = {
    "every other column": lambda a: a[:, ::2],
    "every other row": lambda a: a[::2],
    "inner block": lambda a: a[1:5, 3:77],
    "transposed": lambda a: a.T,
}


def noise(*shape):
    return np.random.default_rng(0).normal(size=shape)


def as_array(tensor):
    return tensor.detach().double().cpu().numpy().copy()


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64", ">f4"])
@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_arrays(shape, dtype):
    logits, mask = noise(*shape[:2]).astype(dtype), random_mask(*shape[2:])
    want = expected(logits, mask)
    assert ts.apply_mask(logits, mask) is None
    np.testing.assert_array_equal(logits, want)


@pytest.mark.parametrize("device", ["cpu", CUDA])
@pytest.mark.parametrize("dtype", TORCH_TYPES, ids=str)
@pytest.mark.parametrize("shape", SHAPES, ids=str)
@pytest.mark.parametrize("apply", [ts.apply_mask, tensors.mask_with_torch])
def test_tensors(apply, shape, dtype, device):
    logits, mask = torch.tensor(noise(*shape[:2])).to(device, dtype), random_mask(*shape[2:])
    want = expected(as_array(logits), mask)
    apply(logits, torch.from_numpy(mask).to(device))
    np.testing.assert_array_equal(as_array(logits), want)


@pytest.mark.parametrize("wrap_logits", [np.asarray, torch.from_numpy])
@pytest.mark.parametrize("wrap_mask", [np.asarray, torch.from_numpy])
@pytest.mark.parametrize("mask_shape", [(3,), (1, 3)])
def test_one_dimension_and_mixed_libraries(wrap_logits, wrap_mask, mask_shape):
    logits, mask = noise(90), random_mask(1, 3)
    want = expected(logits[None], mask)[0]
    ts.apply_mask(wrap_logits(logits), wrap_mask(mask.reshape(mask_shape)))
    np.testing.assert_array_equal(logits, want)


@pytest.mark.parametrize("device", ["numpy", "cpu", CUDA])
@pytest.mark.parametrize("view", VIEWS.values(), ids=VIEWS)
def test_views_change_only_their_own_cells(view, device):
    want = noise(6, 80).astype(np.float32)
    whole = want.copy() if device == "numpy" else torch.tensor(want, device=device)
    mask = random_mask(len(view(want)), 3)
    view(want)[...] = expected(view(want), mask)
    ts.apply_mask(view(whole), mask)
    np.testing.assert_array_equal(whole if device == "numpy" else as_array(whole), want)


@pytest.mark.parametrize("view", [lambda a: a[::-1], lambda a: a[:, ::-1]])
def test_reversed_arrays(view):
    logits, mask = view(noise(3, 70)), random_mask(6, 3)[::-2]
    want = expected(logits, mask)
    ts.apply_mask(logits, mask)
    np.testing.assert_array_equal(logits, want)


@pytest.mark.parametrize("layout", ["i4,f4,f4", "i1,f4"])
def test_a_field_of_records(layout):
    records, mask = np.ones(70, dtype=layout), random_mask(1, 3)
    ts.apply_mask(records["f1"], mask)
    np.testing.assert_array_equal(records["f1"], expected(np.ones((1, 70)), mask)[0])
    assert (records["f0"] == 1).all()


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
@pytest.mark.parametrize("width", [33 * 32, 33 * 32 - 1, 5 * 32 + 1])
def test_words_that_ban_each_number_of_tokens(width, dtype):
    allowed = np.random.default_rng(0).permuted(np.arange(32) >= np.arange(33)[:, None], axis=1)
    mask = np.packbits(allowed, bitorder="little").view("<i4")
    logits = noise(width).astype(dtype)
    want = np.where(allowed.ravel()[:width], logits, -np.inf)
    ts.apply_mask(logits, mask)
    np.testing.assert_array_equal(logits, want)


@pytest.mark.parametrize("banned", [0, 255, 256, 300, 511, 512, 699])
def test_one_banned_token_among_words_that_allow_everything(banned):
    logits = np.zeros(700, np.float32)
    mask = np.packbits(np.arange(704) != banned, bitorder="little").view("<i4")
    ts.apply_mask(logits, mask)
    assert np.flatnonzero(logits).tolist() == [banned]


@pytest.mark.parametrize("dtype", TORCH_TYPES, ids=str)
def test_tracked_logits_while_gradients_are_off(dtype):
    logits = torch.zeros(3, dtype=dtype, requires_grad=True)
    with torch.no_grad():
        ts.apply_mask(logits, np.array([0b010], np.int32))
    assert logits.tolist() == [-np.inf, 0, -np.inf]


def test_allowed_values_are_untouched():
    logits = np.array([np.nan, np.inf, -0.0, np.nan, np.inf], np.float32)
    kept = logits[:3].tobytes()
    mask = np.array([0b00111], np.int32)
    mask.flags.writeable = False
    ts.apply_mask(logits, mask)
    assert logits[:3].tobytes() == kept
    assert logits[3:].tolist() == [-np.inf, -np.inf]


def test_gradients_skip_banned_tokens():
    weights = torch.ones(4, requires_grad=True)
    logits = weights * 2
    ts.apply_mask(logits, np.array([0b0101], np.int32))
    logits.logsumexp(0).backward()
    assert weights.grad.tolist() == pytest.approx([1, 0, 1, 0])


def test_inference_mode():
    with torch.inference_mode():
        logits = torch.zeros(3)
        ts.apply_mask(logits, np.array([0b010], np.int32))
    assert logits.tolist() == [-np.inf, 0, -np.inf]


def test_an_empty_batch():
    logits = np.zeros((0, 40), np.float32)
    assert ts.apply_mask(logits, np.zeros((0, 2), np.int32)) is None
    assert ts.apply_mask(torch.from_numpy(logits), np.zeros((1, 2), np.int32)) is None


@pytest.mark.parametrize("wrap", [np.asarray, torch.from_numpy])
@pytest.mark.parametrize(
    ("logits", "mask", "error", "message"),
    [
        (np.zeros((2, 64), np.int32), np.zeros((2, 2), np.int32), TypeError, "float32"),
        (np.zeros((2, 64), np.complex64), np.zeros((2, 2), np.int32), TypeError, "float32"),
        (np.zeros((2, 64)), np.zeros((2, 2), np.int64), TypeError, "int32"),
        (np.zeros((2, 64)), np.zeros((2, 64), bool), TypeError, "int32"),
        (np.zeros((2, 64)), np.zeros((3, 2), np.int32), ValueError, "3 rows"),
        (np.zeros(64), np.zeros((2, 2), np.int32), ValueError, "2 rows"),
        (np.zeros((2, 64)), np.zeros((2, 0), np.int32), ValueError, "no words"),
        (np.zeros((2, 64)), np.zeros((2, 4), np.int32)[:, ::2], ValueError, "contiguous"),
        (np.zeros((1, 2, 64)), np.zeros((2, 2), np.int32), ValueError, "dimensions"),
        (np.zeros((2, 64)), np.zeros((1, 2, 2), np.int32), ValueError, "dimensions"),
    ],
)
def test_bad_input_changes_nothing(logits, mask, error, message, wrap):
    with pytest.raises(error, match=message):
        ts.apply_mask(wrap(logits), wrap(mask))
    assert not logits.any()


def test_logits_that_cannot_be_written_in_place():
    mask = np.zeros((2, 2), np.int32)
    with pytest.raises(TypeError, match="not list"):
        ts.apply_mask([0.0] * 64, mask)
    with pytest.raises(ValueError, match="read-only"):
        ts.apply_mask(np.broadcast_to(np.zeros(64), (2, 64)), mask)
    with pytest.raises(ValueError, match="expanded"):
        ts.apply_mask(torch.zeros(64).expand(2, 64), mask)
