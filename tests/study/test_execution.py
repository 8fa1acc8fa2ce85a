"""Where jobs run, and with what."""

from dataclasses import dataclass

import pytest
import torch

from vestige.study.engine.execution import Execution
from vestige.study.engine.jobs import Product


@dataclass(frozen=True)
class Report:
    def run(self, inputs, bench):
        return Product(facts={"threads": torch.get_num_threads()})


@pytest.mark.parametrize(
    ("variable", "flag", "threads"), [("3", None, 3), ("3,1", None, 3), ("3", 2, 2), ("", None, 16)]
)
def test_omp_num_threads_is_respected_unless_a_flag_says_otherwise(monkeypatch, variable, flag, threads):
    monkeypatch.setenv("OMP_NUM_THREADS", variable)
    monkeypatch.setattr("joblib.cpu_count", lambda: 16)
    with Execution(workers=1, threads=flag, device="cpu").start(None) as executor:
        assert executor.submit(Report(), {}).result().facts["threads"] == threads
