"""Writes made-up words: vowels that glide as a voice does, from 24 made-up speakers."""

import sys
from pathlib import Path

import numpy as np
import soundfile
from scipy.signal import lfilter

RATE, SPEAKERS = 16_000, 24
# The two resonances of the mouth, in hertz, that make each vowel.
VOWELS = {"a": (750, 1200), "e": (500, 1850), "i": (300, 2300), "o": (480, 850), "u": (320, 800)}
WORDS = {"eye": "ai", "wow": "uau", "_other": ""}


def spoken(vowels: str, pitch: float, throat: float, rng: np.random.Generator) -> np.ndarray:
    at = np.linspace(0, 1, round(RATE * rng.uniform(0.35, 0.6)))
    hertz = pitch * (1.1 - 0.2 * at)
    phase, voice = 2 * np.pi * np.cumsum(hertz) / RATE, np.zeros_like(at)
    stops = np.linspace(0.1, 0.9, len(vowels))
    mouth = [throat * np.interp(at, stops, [VOWELS[v][n] for v in vowels]) for n in (0, 1)]
    for harmonic in range(1, int(3500 / pitch)):
        loudness = sum(1 / (1 + ((harmonic * hertz - each) / 90) ** 2) for each in mouth)
        voice += loudness * np.sin(harmonic * phase)
    return voice * np.sin(np.pi * at) * rng.uniform(0.03, 0.15)


def room(rng: np.random.Generator, seconds: int = 1) -> np.ndarray:
    hiss = rng.normal(0, 10 ** rng.uniform(-3.5, -2.5), RATE * seconds)
    return lfilter([1], [1, -rng.uniform(0, 0.9)], hiss)


def main(folder: Path) -> None:
    rng = np.random.default_rng(0)
    for word in (*WORDS, "_silence"):
        (folder / word).mkdir(parents=True, exist_ok=True)
    for speaker in range(SPEAKERS):
        pitch, throat = rng.uniform(100, 230), rng.uniform(0.92, 1.12)
        for word, vowels in WORDS.items():
            other = str(rng.choice(["e", "o", "i", "ia", "eo", "ue", "oi"]))
            clip, voice = room(rng), spoken(vowels or other, pitch, throat, rng)
            start = rng.integers(RATE // 10, RATE - len(voice) - RATE // 10)
            clip[start : start + len(voice)] += voice
            soundfile.write(folder / word / f"speaker{speaker}.wav", clip, RATE)
        soundfile.write(folder / "_silence" / f"{speaker}.wav", room(rng), RATE)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
