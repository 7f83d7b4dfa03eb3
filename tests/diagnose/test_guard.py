"""The guard, in this process, on real torch."""

import inspect
import threading

import pytest
import torch
import torch.nn.functional as F  # noqa: N812
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn, tensor

from gpuimg.diagnose.guard import guard

NAN = float("nan")
GRID = torch.arange(12.0).reshape(3, 4)
SCORES = torch.linspace(-1, 1, 20).reshape(2, 10)

MISTAKES = {
    "labels reach 14, but the model has 10 outputs. Give the last layer at least 15": lambda: F.cross_entropy(
        SCORES, tensor([0, 14]), label_smoothing=0.1
    ),
    "subtract 1": lambda: F.nll_loss(SCORES, tensor([1, 10])),
    "labels go down to -1, .* ignore_index=-1": lambda: F.cross_entropy(SCORES, tensor([-1, 3])),
    "labels reach 255, but the model has 3 outputs. .* ignore_index=255": lambda: F.cross_entropy(
        torch.zeros(1, 3, 1, 2), tensor([[[0, 255]]])
    ),
    "labels reach 11": lambda: F.multi_margin_loss(SCORES, tensor([0, 11])),
    "indices reach 3, but the embedding has 3 rows": lambda: F.embedding(tensor([[0, 3]]), GRID),
    "indices go down to -100": lambda: F.embedding(tensor([-100]), GRID, max_norm=1),
    "indices reach 7, but the embedding": lambda: F.embedding_bag(tensor([[0, 7]]), GRID),
    "gather indices go down to -1, but dimension 1 of the tensor has size 4": lambda: GRID.gather(-1, tensor([[-1]])),
    "scatter indices reach 4": lambda: GRID.clone().scatter_(1, tensor([[4]]), 1.0),
    "index_add indices reach 3": lambda: GRID.index_add(0, tensor([3]), GRID[:1]),
    "take indices reach 12": lambda: GRID.take(tensor([12])),
    "subscript indices reach 4, but dimension 1": lambda: GRID[:, tensor([4])],
    "subscript indices go down to -4, but dimension 0": lambda: GRID.clone().__setitem__([-4], 1),
    "subscript indices reach 2, but dimension 2": lambda: torch.ones(3, 4, 2)[GRID == 5, tensor([2])],
    "BCE inputs range from -1 to 1": lambda: F.binary_cross_entropy(SCORES, SCORES.abs()),
    "BCE inputs range from 1.0000001": lambda: F.binary_cross_entropy(tensor([1.0000001]), tensor([1.0])),
    "BCE inputs hold NaN": lambda: F.binary_cross_entropy(tensor([0.5, NAN]), tensor([1.0, 0.0])),
    "BCE targets range from 0 to 255": lambda: F.binary_cross_entropy(tensor([0.5, 0.5]), tensor([0.0, 255.0])),
    "bernoulli probabilities range from 0 to 11": lambda: torch.bernoulli(GRID),
    "probabilities hold NaN": lambda: torch.multinomial(tensor([NAN, 1]), 1),
    "probabilities go down to -1": lambda: torch.multinomial(SCORES, 1),
    "all zero": lambda: torch.multinomial(tensor([[1.0, 0], [0, 0]]), 1),
    "8 places to fill, but only 5": lambda: GRID.masked_scatter(tensor([[True], [False], [True]]), torch.ones(5)),
}


def _training_step():
    model = nn.Sequential(nn.Embedding(9, 8, padding_idx=0), nn.TransformerEncoderLayer(8, 2, 16), nn.Linear(8, 5))
    labels = tensor([[1, -100, 4], [0, 2, -100]])
    F.cross_entropy(model(torch.randint(9, (2, 3))).transpose(1, 2), labels).backward()
    return torch.cat([weight.grad.flatten() for weight in model.parameters()])


def _fast_path():
    with torch.no_grad():
        encoder = nn.TransformerEncoder(nn.TransformerEncoderLayer(4, 2, 8, batch_first=True), 1).eval()
        return encoder(GRID[None], src_key_padding_mask=tensor([[False, False, True]]))


def _sparse_gradient():
    embedding = nn.Embedding(4, 2, sparse=True)
    embedding(tensor([1, 3])).sum().backward()
    return embedding.weight.grad.index_select(0, tensor([3])).to_dense()


CORRECT = [
    _training_step,
    _fast_path,
    _sparse_gradient,
    lambda: F.cross_entropy(SCORES, tensor([255, 9], dtype=torch.uint8), ignore_index=255),
    lambda: F.cross_entropy(SCORES, tensor([-100, -100]), reduction="sum"),
    lambda: F.cross_entropy(SCORES, SCORES.softmax(1)),
    lambda: F.cross_entropy(SCORES[0], tensor(9)),
    lambda: F.binary_cross_entropy(tensor([0.0, 1.0]), tensor([0.0, 1.0])),
    lambda: F.one_hot(tensor([0, 3])),
    lambda: GRID[tensor([-3, -1]), tensor([-4, 3])],
    lambda: GRID[None, ..., [-1]],
    lambda: GRID[tensor([], dtype=torch.long)],
    lambda: GRID.index_fill(1, tensor([-1]), 0),
    lambda: tensor(5.0).gather(0, tensor(0)),
    lambda: torch.multinomial(GRID, 2),
    lambda: torch.vmap(lambda row, index: row.gather(0, index))(GRID, tensor([[0], [3], [2]])),
    lambda: torch.func.grad(lambda scores: F.cross_entropy(scores, tensor([0, 9])))(SCORES),
    lambda: tensor(GRID.to("meta")[tensor([1], device="meta")].shape),
]


@pytest.mark.parametrize("message", MISTAKES)
def test_a_mistake_is_named_with_its_numbers(message):
    mistake = MISTAKES[message]
    line = mistake.__code__.co_firstlineno
    with guard(), pytest.raises(IndexError, match=rf"test_guard\.py:{line}: .*{message}"):
        mistake()


@pytest.mark.filterwarnings("ignore:The PyTorch API of nested tensors")
@pytest.mark.parametrize("compute", CORRECT)
def test_correct_code_gives_the_same_bits(compute):
    torch.manual_seed(0)
    expected = compute()
    torch.manual_seed(0)
    with guard():
        assert torch.equal(compute(), expected)


OPERATIONS = [
    GRID.index_select,
    lambda dim, index: GRID.gather(dim, index[None]),
    lambda dim, index: GRID.take_along_dim(index.reshape((-1, 1) if dim % 2 == 0 else (1, -1)), dim),
    lambda dim, index: GRID.scatter_add(dim, index[None], GRID),
    lambda dim, index: GRID.index_fill(dim, index, 1),
    lambda dim, index: GRID.index_copy(dim, index, GRID.narrow(dim, 0, len(index))),
    lambda dim, index: GRID[:, index] if dim % 2 else GRID[index],
    lambda dim, index: GRID[GRID[:, 0] > dim * 8, index[:1]],
    lambda dim, index: GRID.take(index * 3),
    lambda dim, index: F.embedding(index, GRID),
    lambda dim, index: F.nll_loss(GRID[: len(index)], index, ignore_index=dim, reduction="sum"),
]


@pytest.mark.parametrize("operation", OPERATIONS)
@settings(max_examples=60)
@given(dim=st.integers(-2, 1), indices=st.lists(st.integers(-5, 5), max_size=3))
def test_it_stops_exactly_what_torch_rejects_on_the_cpu(operation, dim, indices):
    index = tensor(indices, dtype=torch.long)
    try:
        expected = operation(dim, index)
    except (IndexError, RuntimeError) as error:
        if "out of" in str(error):
            with guard(), pytest.raises(RuntimeError, match=r"test_guard\.py:\d+: "):
                operation(dim, index)
    else:
        with guard():
            assert torch.equal(operation(dim, index), expected)


def _bad_labels():
    F.cross_entropy(SCORES, tensor([0, 14]))


def test_it_names_the_innermost_line_of_the_users():
    line = inspect.getsourcelines(_bad_labels)[1] + 1
    with guard(), torch.inference_mode(), pytest.raises(IndexError, match=f"test_guard.py:{line}: labels"):
        _bad_labels()


def test_one_call_in_a_notebook_cell_holds_until_it_is_undone():
    cell = compile("\nF.cross_entropy(SCORES, tensor([0, 14]))", "/tmp/ipykernel_71/2209.py", "exec")
    guard()
    try:
        with guard():
            pass
        with pytest.raises(IndexError, match=r"^cell:2: labels reach 14"):
            exec(cell)
    finally:
        guard(False)
    with pytest.raises(IndexError, match=r"^Target 14 is out of bounds"):
        exec(cell)


def test_a_mistake_in_a_data_loaders_worker_reaches_the_script():
    loader = torch.utils.data.DataLoader([7], num_workers=1, collate_fn=GRID.__getitem__, timeout=30)
    with guard(), pytest.raises(IndexError, match="subscript indices reach 7"):
        next(iter(loader))


def test_other_threads_are_guarded():
    errors = []

    def work():
        with pytest.raises(IndexError) as raised:
            _bad_labels()
        errors.append(str(raised.value))

    with guard():
        thread = threading.Thread(target=work)
        thread.start()
        thread.join()
    assert "labels reach 14" in errors[0]


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_torchscript_and_torch_compile_still_work():
    model = nn.Embedding(3, 2)
    with guard():
        for wrapped in (torch.jit.script(model), torch.compile(model, backend="aot_eager", fullgraph=True)):
            assert torch.equal(wrapped(tensor([2])), model.weight[2:])
            with pytest.raises(RuntimeError, match="the embedding has 3 rows"):
                wrapped(tensor([3]))
