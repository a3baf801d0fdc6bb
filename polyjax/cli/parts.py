"""Splitting one command's work over several jobs."""

from pathlib import Path

from polyjax.config import PartSettings
from polyjax.errors import PolyjaxError, check_range
from polyjax.store.folder import read_summary


def share_of(settings: PartSettings, count: int) -> range:
    """Which of so many frames or runs are this job's."""
    part, parts = settings.part, settings.parts
    if part is None and parts in (None, 1):
        return range(count)
    if part is None or parts is None:
        raise PolyjaxError(
            "Only one of part and parts is given.", "Give both: -m parts=4 'part=range(4)'."
        )
    check_range("parts", parts, 1, count)
    check_range("part", part, 0, parts - 1)
    return range(count * part // parts, count * (part + 1) // parts)


def find_parts(folder: Path, whole_id: str) -> list[Path]:
    """The finished jobs below a folder, in order, which must be all the parts of one command."""
    summaries = {job: read_summary(job) for job in sorted(folder.expanduser().glob("*/"))}
    parts = {
        (summary["settings"]["parts"], summary["settings"]["part"]): job
        for job, summary in summaries.items()
        if summary.get("whole_id") == whole_id
    }
    if not parts:
        raise PolyjaxError(
            f"{folder} holds no finished part of this command on this input.",
            "Repeat the parts' own command, with merge=THEIR_OUTPUT in place of -m, part and "
            "parts.",
        )
    count = max(parts)[0]
    if missing := [str(part) for part in range(count) if (count, part) not in parts]:
        raise PolyjaxError(
            f"Of the {count} parts in {folder}, these have not finished: "
            f"{', '.join(missing[:20])}.",
            "Wait for them, or repeat their command.",
        )
    return [parts[count, part] for part in range(count)]
