"""On a CPU, the kept vectors are measured in two threads."""

import threading

import pytest
import torch

import wordgeom as wg
from runs import assert_same_tables, run
from wordgeom.devices import two_at_a_time


def test_two_items_run_at_once_on_half_the_threads_and_come_back_in_order(set_threads):
    set_threads(4)
    both = threading.Barrier(2, timeout=60)

    def work(item):
        both.wait()
        return item, torch.get_num_threads()

    assert list(two_at_a_time(work, range(6))) == [(item, 2) for item in range(6)]
    assert torch.get_num_threads() == 4


def test_an_error_in_a_thread_reaches_the_caller(set_threads):
    set_threads(2)
    with pytest.raises(ZeroDivisionError):
        list(two_at_a_time(lambda item: 1 / item, [2, 1, 0, 1]))


@pytest.mark.parametrize("mode", [torch.enable_grad, torch.inference_mode])
def test_threads_change_no_result(models, corpus, set_threads, mode):
    set_threads(1)
    alone = run(models["bpe"], corpus, device="cpu")
    set_threads(2)
    with mode():
        assert_same_tables(run(models["bpe"], corpus, device="cpu"), alone)


def test_a_callers_function_runs_only_in_their_thread(models, corpus, set_threads):
    set_threads(2)
    seen = set()

    def length(vectors):
        seen.add(threading.current_thread())
        return vectors.norm(dim=-1).mean(dim=0)

    wg.measure(models["bpe"], corpus, word_measures={"length": length})
    assert seen == {threading.current_thread()}
