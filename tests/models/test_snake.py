import pytest
import torch
import torch.nn.functional as F

from mmspore.errors import UserError
from mmspore.models.layers.snake import SnakeConv


def with_offsets(snake, offsets):
    norm = snake.offsets[1]
    norm.weight.data.zero_()
    norm.bias.data = torch.tensor(offsets).atanh()
    return snake


@pytest.mark.parametrize("axis", ["x", "y"])
@pytest.mark.parametrize("taps", [3, 9])
def test_zero_offsets_give_a_plain_convolution(axis, taps):
    snake = with_offsets(SnakeConv(3, 8, taps, axis), [0.0] * (taps - 1))
    x, reach = torch.rand(2, 3, 7, 11), taps // 2
    kernel, padding = (1, taps), (reach, reach, 0, 0)
    if axis == "y":
        kernel, padding = kernel[::-1], padding[::-1]
    weight = snake.mix.weight.view(8, 3, *kernel)
    plain = F.conv2d(F.pad(x, padding, mode="replicate"), weight, snake.mix.bias)
    torch.testing.assert_close(snake(x), snake.norm(plain).relu(), atol=1e-4, rtol=0)


def test_offsets_accumulate_outward_from_the_centre():
    snake = with_offsets(SnakeConv(2, 4, 5, "x"), [0.25, -0.75, 0.5, 0.9])
    rows, columns = torch.meshgrid(torch.arange(9.0), torch.arange(11.0), indexing="ij")
    x, y = snake.sample(torch.stack([columns, rows])[None])[0, :, 4, 6].view(2, 5).tolist()
    assert x == pytest.approx([4, 5, 6, 7, 8], abs=1e-5)
    assert y == pytest.approx([3.5, 3.25, 4, 4.5, 5.4], abs=1e-5)


@pytest.mark.parametrize("axis", ["x", "y"])
def test_gradients_of_input_and_weights(axis):
    snake = SnakeConv(2, 4, 5, axis).double()
    names, weights = zip(*snake.named_parameters(), strict=True)

    def run(x, *values):
        return torch.func.functional_call(snake, dict(zip(names, values, strict=True)), x)

    x = torch.rand(1, 2, 4, 5, dtype=torch.double, requires_grad=True)
    assert torch.autograd.gradcheck(run, (x, *weights))


def test_export_holds_at_a_second_size(assert_exports):
    snakes = torch.nn.Sequential(SnakeConv(3, 8, 5, "x"), SnakeConv(8, 8, 3, "y"))
    assert_exports(snakes, lambda x: (snakes(x),), (1, 3, 8, 8), (2, 3, 13, 21))


def test_an_even_number_of_taps_is_refused():
    with pytest.raises(UserError, match="odd"):
        SnakeConv(4, 4, 4, "x")
