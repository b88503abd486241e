"""What a user can ask of learning on the chip."""

from typing import Literal

import msgspec

from edgetrain.errors import OptionError
from edgetrain.model.learning_spec import MOST_REPLAY_ROWS, Arithmetic

_RATES = (1e-5, 0.1)


class LearningOptions(msgspec.Struct, frozen=True):
    """Each field is the command-line option of the same name. None is chosen for the user."""

    trainable: Literal["all", "last"] = "all"
    arithmetic: Arithmetic | None = None
    replay: int | None = None
    spare: tuple[str, ...] = ()
    chip_rate: float | None = None

    def __post_init__(self) -> None:
        if self.trainable not in ("all", "last"):
            raise OptionError(f"trainable is {self.trainable!r}; give all or last")
        if self.arithmetic not in (None, "fixed", "float"):
            raise OptionError(f"arithmetic is {self.arithmetic!r}; give fixed or float")
        if not 0 <= (self.replay or 0) <= MOST_REPLAY_ROWS:
            raise OptionError(f"--replay is {self.replay}; give 0 to {MOST_REPLAY_ROWS}")
        if self.chip_rate is not None and not _RATES[0] <= self.chip_rate <= _RATES[1]:
            raise OptionError(f"--chip-rate is {self.chip_rate}; give {_RATES[0]} to {_RATES[1]}")

    def on_chip_with(self, floats: bool) -> "LearningOptions":
        """Chooses the arithmetic, unless the user has."""
        usual = "float" if floats else "fixed"
        return msgspec.structs.replace(self, arithmetic=self.arithmetic or usual)
