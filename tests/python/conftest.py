import pytest
import ranks


@pytest.fixture(scope="session", autouse=True)
def binding():
    """Built before any rank's patience starts to run."""
    from hetccl import _build

    return _build.find_or_build()


@pytest.fixture(params=ranks.LAYOUTS)
def layout(request):
    return request.param
