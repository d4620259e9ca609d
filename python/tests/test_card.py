"""What counts as a card's time. The kernels spin for a set number of cycles, so their times are known."""

import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest

import kernmeter

CYCLES = 400_000


@pytest.fixture
def spin(torch, card):
    return partial(torch.cuda._sleep, CYCLES)


@pytest.fixture
def spins(torch, spin):
    """Time a function in units of one spin."""
    x = torch.ones(4, device="cuda")
    unit = kernmeter.bench(lambda _: spin(), x, verify=False, cache="hot").ns
    return lambda function: kernmeter.bench(function, x, verify=False, cache="hot").ns / unit


def test_every_stream_counts_and_overlap_counts_once(torch, spin, spins):
    side = torch.cuda.Stream()

    def aside(_):
        with torch.cuda.stream(side):
            spin()

    def both(x):
        side.wait_stream(torch.cuda.current_stream())
        aside(x)
        spin()
        torch.cuda.current_stream().wait_stream(side)

    assert spins(aside) == pytest.approx(1, abs=0.05)
    assert spins(both) == pytest.approx(1, abs=0.25)


def test_a_graph_counts_as_its_kernels(torch, spin, spins):
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        for _ in range(3):
            spin()

    def mixed(_):
        for _ in range(3):
            spin()
        graph.replay()
        graph.replay()

    assert spins(lambda _: graph.replay()) == pytest.approx(3, rel=0.02)
    assert spins(mixed) == pytest.approx(9, rel=0.02)


def test_work_on_the_cpu_counts(torch, card):
    def on_cpu(x):
        copy = x.cpu()
        time.sleep(0.002)
        return (copy * 2).cuda()

    assert kernmeter.bench(on_cpu, torch.randn(100, device=card), reference=lambda x: x * 2).ns > 2e6


def test_work_that_is_left_to_a_thread_fails(torch, card):
    def later(x, y):
        time.sleep(0.001)
        torch.add(x, x, out=y)

    with ThreadPoolExecutor(1) as pool:

        def function(x):
            y = torch.zeros_like(x)
            pool.submit(later, x.clone(), y)
            return y

        with pytest.raises(kernmeter.WrongResult):
            kernmeter.bench(function, torch.randn(100, device=card), reference=lambda x: x * 2)


def test_a_slow_launch_is_pointed_out(torch, card):
    result = kernmeter.bench(torch.neg, torch.randn(8, device=card), reference=lambda x: x * -1)
    assert any("takes Python longer" in warning for warning in result.warnings)
