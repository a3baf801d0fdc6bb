"""The two recipes for learning crystal labels."""

from dataclasses import dataclass

from polyjax.arguments import checked
from polyjax.defaults import defaults
from polyjax.errors import check_choice, check_range
from polyjax.learn.training import TrainingSchedule

SAMPLINGS = ("balanced", "random", "slice")
MAX_TRAINING_BEADS = 20_000  # Ward clustering then takes 3 GB


@checked
@dataclass(frozen=True)
class Method:
    """How the `ae` and `sf` labels are learned. docs/crystal-method.md gives the reasons."""

    name: str
    sampling: str
    """`balanced` over order and frames; or from one frame, at `random` or as a `slice` in z."""
    beads: int
    """Training beads, a fifth of them for validation."""
    slice_start: float
    """The bottom of a slice, as a share of the box's height."""
    conformation_weight: float | None
    """The conformation's weight, with shells weighted by volume; None weights all columns alike."""
    width: int
    depth: int
    hidden_bias: bool
    schedule: TrainingSchedule
    members: int
    """Autoencoders in the ensemble."""
    components: int
    """Gaussians in each member's mixture."""
    lattice: bool
    """Whether `ae` crystal needs positional order."""

    def __post_init__(self) -> None:
        check_choice("method.sampling", self.sampling, SAMPLINGS)
        ranges = {
            "beads": (self.beads, 100, MAX_TRAINING_BEADS),
            "slice_start": (self.slice_start, 0, 1),
            "conformation_weight": (self.conformation_weight or 0, 0, 100),
            "width": (self.width, 2, 1024),
            "depth": (self.depth, 0, 64),
            "members": (self.members, 1, 256),
            "components": (self.components, 2, 256),
            "schedule.epochs": (self.schedule.epochs, 1, 100_000),
            "schedule.batch_size": (self.schedule.batch_size, 1, MAX_TRAINING_BEADS),
            "schedule.learning_rate": (self.schedule.learning_rate, 1e-9, 1),
            "schedule.final_rate_share": (self.schedule.final_rate_share, 0, 1),
            "schedule.patience": (self.schedule.patience, 1, 100_000),
            "schedule.l2": (self.schedule.l2, 0, 1),
        }
        for key, bounded in ranges.items():
            check_range(f"method.{key}", *bounded)


def _stored(name: str) -> Method:
    values = dict(defaults(f"method/{name}"))
    return Method(schedule=TrainingSchedule(**values.pop("schedule")), **values)


ROBUST, PAPER = _stored("robust"), _stored("paper")
METHODS = {method.name: method for method in (ROBUST, PAPER)}
