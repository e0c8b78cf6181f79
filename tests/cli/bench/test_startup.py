import numpy as np
import pytest

from earshot.cli.bench.signals import generate_quiet
from earshot.cli.bench.startup import measure_startup
from earshot.config.schema import Detection
from earshot.errors import EarshotError


def test_the_memory_is_the_sensors_and_not_the_callers():
    allocation = np.ones(300 << 20, np.uint8)
    assert 20 < measure_startup(Detection(), generate_quiet()).peak_mib < allocation.nbytes / 2**20


def test_a_sensor_that_does_not_start_says_why(tmp_path):
    with pytest.raises(EarshotError, match=r"did not start.*manifest\.json"):
        measure_startup(Detection(models=str(tmp_path)), generate_quiet())
