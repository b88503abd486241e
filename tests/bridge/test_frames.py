import zlib
from itertools import pairwise

from cobs import cobs
from hypothesis import given
from hypothesis import strategies as st

from edgetrain.bridge.frames import LONGEST_LINE, MOST_PAYLOAD, Frame, Overlong, Splitter, encode
from edgetrain.bridge.messages import ReportReader, Sample
from tests.chips import run


def frames_of(kinds, sequences):
    return st.builds(Frame, kinds, sequences, st.binary(max_size=MOST_PAYLOAD), st.just(1))


frames = frames_of(st.binary(min_size=1, max_size=1), st.integers(0, 255))
faults = st.tuples(st.sampled_from(["drop", "flip", "insert"]), st.integers(0), st.integers(1, 255))


def damaged(frame, fault):
    """Between its two zeros."""
    inner, (kind, place, byte) = bytearray(encode(frame)[1:-1]), fault
    at = place % len(inner)
    inner[at : at + 1] = {"drop": [], "flip": [inner[at] ^ byte], "insert": [byte, inner[at]]}[kind]
    return b"\0%b\0" % inner


def frames_in(pieces):
    return [piece for piece in pieces if isinstance(piece, Frame)]


@given(frames)
def test_a_frame_is_cobs_around_a_crc32(frame):
    content = b"\xf9" + frame.kind + bytes([frame.sequence]) + frame.payload
    stuffed = cobs.encode(content + zlib.crc32(content).to_bytes(4, "little"))
    assert encode(frame) == b"\0" + stuffed + b"\0"


@given(st.lists(st.tuples(st.binary(max_size=100), frames, st.none() | faults), max_size=8))
def test_both_parsers_find_the_sound_frames_and_no_others(frame_driver, parts):
    line = b"".join(junk + (damaged(f, fault) if fault else encode(f)) for junk, f, fault in parts)
    sound = [frame for _, frame, fault in parts if not fault]
    assert frames_in(Splitter().feed(line)) == sound
    assert run(frame_driver, input=line) == b"".join(map(encode, sound))


@given(st.lists(frames.map(encode) | st.binary(max_size=90)), st.lists(st.integers(0, 400)))
def test_portions_make_no_difference(parts, cuts):
    line, splitter = b"".join(parts), Splitter()
    portions = (line[a:b] for a, b in pairwise([0, *sorted(cuts), None]))
    assert [p for portion in portions for p in splitter.feed(portion)] == Splitter().feed(line)


def test_neither_parser_takes_too_long_a_frame(frame_driver):
    line = encode(Frame(b"P", 1, b"x" * (MOST_PAYLOAD + 1)))
    assert (frames_in(Splitter().feed(line)), run(frame_driver, input=line)) == ([], b"")


def test_the_longest_line():
    assert Splitter().feed(b"1" * LONGEST_LINE + b"\n") == ["1" * LONGEST_LINE]
    assert isinstance(Splitter().feed(b"1" * (LONGEST_LINE + 1))[0], Overlong)


def test_a_sample_that_lacks_a_piece_is_dropped_and_counted(frame_driver):
    sent, reader = frames_in(Splitter().feed(run(frame_driver, "report"))), ReportReader()
    del sent[3]
    messages = [message for frame in sent if (message := reader.read(frame))]
    assert (len(messages), reader.missed) == (3, 1)
    assert not any(isinstance(message, Sample) for message in messages)


@given(st.lists(frames_of(st.sampled_from([b"s", b"p", b"m", b"i"]), st.just(0))))
def test_no_payload_upsets_the_reader(sent):
    reader = ReportReader()
    assert all(isinstance(reader.read(frame), tuple | None) for frame in sent)
