import pytest
from released import cases


@pytest.fixture(params=cases.releases(), ids=lambda release: release.folder.name)
def release(request):
    return request.param
