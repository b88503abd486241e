"""Who speaks in each file, where the names make that plain."""

import re
from collections import defaultdict
from collections.abc import Sequence

from edgetrain.data.class_folders import Labelled

_SPEECH_COMMANDS = re.compile(r"([0-9a-z]+)_nohash_\d", re.I)
_NUMBERED = re.compile(r"(?<![a-z])(speaker|spk|person|subject|user|actor)[-_ ]?(\d+)", re.I)
_TAKE = re.compile(r"(take|rec|recording|sample|clip|audio|copy|wav)?\(?\d*\)?")
_PLAIN_SHARE = 0.6  # of the files, whose speaker also says something else


def _candidate(sound: Labelled, shared: set[str]) -> str:
    """What is left of its path without its class, its take number, and what all paths have."""
    if found := _SPEECH_COMMANDS.search(sound.path.name):
        return found[1].casefold()
    if found := _NUMBERED.search(str(sound.path)):
        return found[1].casefold() + found[2]
    others = shared | {*_words(sound.label)}
    rest = [word for word in _words(str(sound.path.with_suffix(""))) if word not in others]
    return " ".join(dict.fromkeys(word for word in rest if not _TAKE.fullmatch(word)))


def _words(text: str) -> list[str]:
    return re.split(r"[-_./ ]+", text.casefold())


def speakers_of(sounds: Sequence[Labelled]) -> list[str]:
    """Empty for a file that names nobody, and for all unless most names recur across classes."""
    shared = set.intersection(*({*_words(str(sound.path))} for sound in sounds))
    names = [_candidate(sound, shared) for sound in sounds]
    said = defaultdict[str, set[str]](set)
    for name, sound in zip(names, sounds, strict=True):
        said[name].add(sound.label)
    recurring = {name for name, labels in said.items() if name and len(labels) > 1}
    is_plain = sum(name in recurring for name in names) >= _PLAIN_SHARE * len(sounds)
    stated = (_SPEECH_COMMANDS.search(s.path.name) or _NUMBERED.search(str(s.path)) for s in sounds)
    pairs = zip(names, stated, strict=True)
    return [
        name if is_stated or (is_plain and name in recurring) else "" for name, is_stated in pairs
    ]
