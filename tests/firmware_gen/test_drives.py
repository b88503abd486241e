"""Flashing by a USB drive, against folders that behave as the boards' drives do."""

import threading
from contextlib import contextmanager

import pytest

from edgetrain.errors import EdgetrainError
from firmware_gen.board import load_board
from firmware_gen.running import drives
from tests.serial_lines import wait_until

MICROBIT = load_board("microbit").flasher


@pytest.fixture
def image(tmp_path):
    (tmp_path / "firmware.hex").write_text(":00000001FF\n")
    return tmp_path / "firmware.hex"


def daplink(folder, board_id):
    (drive := folder / "MICROBIT").mkdir()
    (drive / "DETAILS.TXT").write_text(f"# DAPLink\r\nUnique ID: {board_id}000058434e45\r\n")
    return drive


@contextmanager
def remounting(drive, failure):
    def remount():
        wait_until((drive / "firmware.hex").exists)
        (drive / "FAIL.TXT").unlink(missing_ok=True)
        if failure:
            (drive / "FAIL.TXT").write_text(failure)
        (drive / "firmware.hex").unlink()

    (thread := threading.Thread(target=remount)).start()
    yield
    thread.join()


def test_a_v2_is_not_given_the_firmware_of_a_v1(tmp_path, image):
    with pytest.raises(EdgetrainError, match="starts 9904, not 9900 or 9901"):
        drives.copy_to_drive(MICROBIT, image, drive := daplink(tmp_path, 9904))
    assert not (drive / image.name).exists()


def test_the_boards_verdict_is_awaited(tmp_path, image, monkeypatch):
    drive = daplink(tmp_path, 9901)
    with (
        remounting(drive, "error: timed out\r\n"),
        pytest.raises(EdgetrainError, match="timed out"),
    ):
        drives.copy_to_drive(MICROBIT, image, drive)
    with remounting(drive, None):  # the last time's FAIL.TXT is still there
        drives.copy_to_drive(MICROBIT, image, drive)
    monkeypatch.setattr(drives, "_PATIENCE", 0)
    with pytest.raises(EdgetrainError, match="has not taken"):
        drives.copy_to_drive(MICROBIT, image, drive)


def test_a_drive_is_found_under_any_user_or_by_its_label(tmp_path, monkeypatch):
    monkeypatch.setattr(drives, "_ROOT", root := tmp_path.resolve())
    assert drives.find_drives("RPI-RP2") == []
    for folder in ("dev/disk/by-label", "proc", "media/pi/RPI-RP2"):
        (root / folder).mkdir(parents=True)
    (root / "dev/sda1").touch()
    (root / "dev/disk/by-label/RPI-RP2").symlink_to("../../sda1")
    (root / "proc/mounts").write_text("/dev/root / ext4 rw 0 0\n")
    with pytest.raises(EdgetrainError, match="not mounted; run 'sudo mount"):
        drives.find_drives("RPI-RP2")
    (root / "proc/mounts").write_text(f"{root}/dev/sda1 /mnt/my\\040pico vfat rw 0 0\n")
    assert drives.find_drives("RPI-RP2") == ["/mnt/my pico"]
    monkeypatch.setattr("os.path.ismount", lambda _: True)
    assert drives.find_drives("RPI-RP2") == [f"{root}/media/pi/RPI-RP2"]
