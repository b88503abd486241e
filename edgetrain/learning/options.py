"""What a user can ask of learning on the chip."""

from typing import Literal

import msgspec

from edgetrain.arguments import check_fields, number, one_of, several, text, whole
from edgetrain.model.learning_spec import MOST_REPLAY_ROWS
from edgetrain.ops.fixed_point import Arithmetic


class LearningOptions(msgspec.Struct, frozen=True):
    """Each field is the command-line option of the same name. None is chosen for the user."""

    trainable: Literal["all", "last"] = "all"
    arithmetic: Arithmetic | None = None
    replay: int | None = None
    spare: tuple[str, ...] = ()
    chip_rate: float | None = None

    def __post_init__(self) -> None:
        check_fields(
            self,
            trainable=one_of("all", "last"),
            arithmetic=one_of("fixed", "float"),
            replay=whole(0, MOST_REPLAY_ROWS),
            spare=several(text),
            chip_rate=number(1e-5, 0.1),
        )

    def on_chip_with(self, floats: bool) -> "LearningOptions":
        """Chooses the arithmetic, unless the user has."""
        usual = "float" if floats else "fixed"
        return msgspec.structs.replace(self, arithmetic=self.arithmetic or usual)
