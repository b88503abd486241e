from concurrent.futures import ThreadPoolExecutor

import numba
import numpy as np
import pytest

from edgetrain.training.team import barrier, together


@numba.njit(nogil=True)
def rounds_in_step(member, board, rounds):
    in_step = 0
    for n in range(1, rounds + 1):
        board[member.number] = n
        barrier(member)
        in_step += (board == n).all()
        barrier(member)
    return in_step


@pytest.mark.parametrize("size", [1, 2, 7])
def test_nobody_runs_ahead(size):
    board = np.zeros(size, int)
    with ThreadPoolExecutor(size) as pool:
        assert together(pool, size, lambda m: rounds_in_step(m, board, 200)) == 200 * size


@pytest.mark.parametrize("failing", [0, 2])
def test_a_member_that_fails_frees_the_others(failing):
    def work(member):
        if member.number == failing:
            raise MemoryError
        return rounds_in_step(member, np.zeros(3, int), 200)

    with ThreadPoolExecutor(2) as pool, pytest.raises(MemoryError):
        together(pool, 3, work)
