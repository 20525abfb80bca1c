from importlib.util import find_spec

import pytest
from builders import missing

from tfaudio_data.exporting.formats import FORMATS


@pytest.fixture(params=FORMATS)
def format(request):
    for module in FORMATS[request.param].packages:
        if not find_spec(module):
            missing(module)
    return request.param
