"""Boards whose port vanishes when they restart, and comes back under another name."""

from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace

import pytest

from edgetrain.bridge import usb
from edgetrain.bridge.port import DisconnectedError
from edgetrain.learning.twin import Twin
from firmware_gen.emulator import emulated
from firmware_gen.project import built
from firmware_gen.running.devices import connect
from tests.chips import ready_board
from tests.trainable_models import lessons, trainable


def port(device, number=None, socket=None):
    return SimpleNamespace(device=device, serial_number=number, location=socket)


@pytest.mark.parametrize(
    ("present", "expected"),
    [
        ([port("COM9", "ours", "1-4"), port("COM3", "other", "1-2")], "COM9"),
        ([port("COM9", "bootloader", "1-1")], "COM9"),
        ([port("COM8", "ours", "1-2"), port("COM9", "ours", "1-1")], "COM9"),
        ([port("COM8", "ours", "1-2"), port("COM9", "ours", "1-3")], None),
        ([port("COM3", "other", "1-2")], None),
    ],
)
def test_a_board_is_known_by_its_number_or_its_socket(present, expected, monkeypatch):
    monkeypatch.setattr(usb, "usb_ports", lambda: present)
    assert usb.present_name(port("COM3", "ours", "1-1")) == expected


def test_a_bootloaders_passing_port_is_not_taken_for_the_boards(monkeypatch):
    seen = [[], [port("boot")], [], [port("sketch")]]
    monkeypatch.setattr(usb, "usb_ports", lambda: [port("modem"), *seen[0]])
    monkeypatch.setattr(usb.time, "sleep", lambda _: seen[1:] and seen.pop(0))
    monkeypatch.setattr(usb, "_STEADY", 0.05)
    assert usb.wait_for_return(None, ["modem"], 30) == "sketch"


def test_lessons_follow_a_board_to_its_new_name(cli, monkeypatch):
    model, board, present = trainable((6, 5, 3)), ready_board("host"), []
    monkeypatch.setattr(usb, "usb_ports", lambda: present)
    twin = Twin(model)
    with built(model, board) as firmware, ExitStack() as power:

        def restart(name):
            power.close()
            Path(name).symlink_to(power.enter_context(emulated(board, firmware)).port)
            present[:] = [port(str(Path(name).absolute()), "ours")]
            return present[0].device

        with connect(restart("first"), model) as device:
            for n, (sample, label, _) in enumerate(lessons(model, 8)):
                if n == 5:
                    restart("second")
                device.learn(sample, label)
                twin.learn(sample, label)
            assert device.read_state() == twin.state()
            assert device.link.port.name.endswith("second")
            power.close()
            device.link.timeout = 0.2
            with pytest.raises(DisconnectedError):
                device.read_state()
