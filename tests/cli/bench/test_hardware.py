import pytest

from earshot.cli.bench.hardware import describe_hardware


@pytest.mark.parametrize(
    ("cpuinfo", "name"),
    [
        ("model name\t: ARMv7\n\nModel\t\t: Raspberry Pi Zero 2 W\n", "Raspberry Pi Zero 2 W"),
        ("model\t\t: 2\nmodel name\t: AMD EPYC\npower management:\n", "AMD EPYC"),
        ("processor\t: 0\n", "unnamed processor"),
    ],
)
def test_the_board_is_named_or_else_the_processor(tmp_path, cpuinfo, name):
    (tmp_path / "cpuinfo").write_text(cpuinfo)
    assert describe_hardware(tmp_path / "cpuinfo").startswith(f"{name}, ")
