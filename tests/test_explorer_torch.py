"""The explorer on PyTorch's tensors, models, programs and traces."""

from exploring import click, enter, exploring, lines, numbers, said, text
from support import need

import nbdisplay as nd

torch = need("torch")


class Root(torch.nn.Module):
    def forward(self, x):
        return (x - 100).sqrt()


def model():
    torch.manual_seed(0)
    return torch.nn.Sequential(
        torch.nn.Linear(8, 40), torch.nn.BatchNorm1d(40), Root(), torch.nn.Linear(40, 2)
    ).eval()


def test_a_models_parameters_buffers_and_gradients():
    x = model().bfloat16()
    x[3].weight.grad = torch.zeros_like(x[3].weight)
    x[3].weight.grad[1, 33] = torch.nan
    with exploring(x) as explorer:
        pane = explorer.pane
        enter(pane.subset, "buffers")
        assert len(numbers(pane.results)) == len(list(x.buffers()))
        enter(pane.subset, "non-finite")
        enter(pane.results.choice, 0)
        assert text(pane.tensor.expression) == "x[3].weight.grad[:, :]"
        click(pane.tensor.nonfinite)
        explorer.wait()
        assert pane.tensor.place.cursor == (1, 33)


def test_a_tensor_is_read_afresh_for_each_page():
    x = torch.zeros(3, 20, 20).permute(2, 0, 1)
    with exploring(x) as explorer:
        x[5, 2, 7] = 4
        click(explorer.pane.maximum)
        explorer.wait()
        assert text(explorer.pane.table).endswith("x[5, 2, 7] = 4.0")


def test_producers_and_consumers_are_those_of_the_graph():
    def branching(x):
        y = x.sin()
        return torch.cond(y.sum() > 0, lambda z: z.cos() + z, lambda z: z * 2, (y,)) + y

    class Branching(torch.nn.Module):
        forward = staticmethod(branching)

    x = torch.export.export(Branching(), (torch.ones(3),))
    nodes = [node for node in x.graph.nodes if node.op == "call_function"]
    with exploring(x) as explorer:
        pane = explorer.pane
        names = [line.split()[0] for line in lines(pane.results)]
        inner = set(range(names.index("cond") + 1, names.index("getitem")))
        outer = [at for at in range(len(names)) if at not in inner]
        assert [names[at] for at in outer] == [node.name for node in nodes]
        for at, node in zip(outer, nodes):
            enter(pane.results.choice, at)
            for side, expected in zip(pane.sides, (node.all_input_nodes, node.users)):
                found = set(numbers(side.picker)) - {None}
                assert {names[each] for each in found - inner} == {
                    each.name for each in expected if each in nodes
                }
                assert bool(found & inner) == (node.name == "cond")


def test_a_trace_opens_on_the_op_that_made_the_nan():
    with exploring(nd.trace(model(), torch.ones(4, 8))) as explorer:
        pane = explorer.pane
        assert "First NaN" in text(pane.header) and "= sqrt(" in text(pane.details).split("\n")[0]
        assert "= sub(" in lines(pane.sides[0].picker)[0]
        enter(pane.subset, "non-finite")
        assert "= sqrt(" in lines(pane.results)[0] and "from sqrt" in text(pane.results.rows)
        enter(pane.subset, "makes NaN or Inf")
        assert len(numbers(pane.results)) == 1 and not said(pane)
