import os
import shutil

import pytest
from hypothesis import HealthCheck, settings
from threadpoolctl import threadpool_limits

from manyclass import _native

# Triton reads this when it is imported, which PyTorch may do at any time.
if not shutil.which("nvidia-smi"):
    os.environ["TRITON_INTERPRET"] = "1"

settings.register_profile(
    "quick", max_examples=40, derandomize=True, deadline=None, suppress_health_check=[*HealthCheck]
)
settings.load_profile("quick")


@pytest.fixture(autouse=True, scope="session")
def _one_blas_thread():
    import scipy.linalg  # noqa: F401  (its BLAS must be loaded to be limited)

    with threadpool_limits(1):
        yield


@pytest.fixture(params=_native.supported_kernels())
def kernels(request, monkeypatch):
    """Runs a test on each instruction set that this processor has."""
    monkeypatch.setenv("MANYCLASS_KERNELS", request.param)
    assert _native.kernels() == request.param
    return request.param
