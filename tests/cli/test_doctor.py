import os
from types import SimpleNamespace

from edgetrain.cli import checkup
from tests.chips import need


def checks(cli):
    return {check["subject"]: check for check in cli.json("doctor")["checks"]}


def test_a_tool_has_its_version_or_the_command_that_installs_it(cli, monkeypatch):
    need("avr-gcc")
    found = checks(cli)["avr-gcc"]
    assert found["found"][0].isdigit() and found["fix"] is None
    monkeypatch.setenv("PATH", "")
    assert checks(cli)["avr-gcc"]["fix"] == "sudo apt install gcc-avr avr-libc"
    assert "\n  sudo apt install qemu-system-arm\n" in cli("doctor")


def test_a_port_without_permission_names_its_group(cli, monkeypatch, tmp_path):
    (device := tmp_path / "ttyACM0").touch()
    port = SimpleNamespace(device=str(device), description="Uno")
    monkeypatch.setattr(checkup, "comports", lambda: [port])
    assert checks(cli)[str(device)]["fix"] is None
    monkeypatch.setattr(os, "access", lambda *_: False)
    assert checks(cli)[str(device)]["fix"].startswith(f"sudo usermod -aG {device.group()} ")
