"""The command line: Hydra composes the settings, and an experiment runs on them."""

import difflib
import logging
import os
import re
import sys
import tempfile
from dataclasses import asdict
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

import hydra
from hydra.core.config_store import ConfigStore
from hydra.core.hydra_config import HydraConfig
from hydra.errors import HydraException, OverrideParseException
from hydra.experimental.callback import Callback
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from polyjax.config import flatten
from polyjax.crystal import PAPER, ROBUST
from polyjax.device import check_gpu, keep_compiled_code, unused_gpu_advice
from polyjax.errors import PolyjaxError, with_remedy
from polyjax.runtime.interrupts import interruptible
from polyjax.tasks import EXPERIMENTS, Experiment, inspection
from polyjax.tasks.arguments import quote_paths
from polyjax.tasks.sweep import compare_jobs

_PACKAGE = Path(__file__).resolve().parent
# A wheel carries the configs inside the package; a clone has them beside it.
_CONFIGS = next(
    path for path in (_PACKAGE / "configs", _PACKAGE.parent / "configs") if path.is_dir()
)

_log = logging.getLogger("polyjax")


def main() -> None:
    arguments = sys.argv[1:]
    chosen = [
        argument.partition("=")[2].removesuffix("_paper")
        for argument in arguments
        if argument.startswith("experiment=")
    ]
    if not chosen or {"-h", "--help"} & set(arguments):
        print(_usage(chosen))
        sys.exit(2 if not chosen and any("=" in argument for argument in arguments) else 0)

    sweeping = bool({"-m", "--multirun"} & set(arguments))
    # Hydra's parser takes -m before or after the settings, and not among them.
    arguments = sorted(arguments, key=lambda argument: argument not in ("-m", "--multirun"))
    sys.argv[1:] = [quote_paths(argument, sweeping) for argument in arguments]
    os.environ["HYDRA_FULL_ERROR"] = "1"  # errors come here, not to Hydra's own traceback
    _register(needs_folder=chosen[-1] != inspection.NAME)
    try:
        with interruptible():
            hydra.main(str(_CONFIGS), "config", version_base="1.3")(_run_job)()
    except (HydraException, OmegaConfBaseException) as error:
        sys.exit(f"Error: {_explain(error, chosen)}")
    except (PolyjaxError, OSError) as error:
        sys.exit(f"Error: {with_remedy(error)}")
    except RuntimeError as error:
        if not type(error).__module__.startswith("submitit"):
            raise
        sys.exit(f"Error: {_explain_job(error)}")
    except KeyboardInterrupt:
        print(
            "\nInterrupted. To resume, repeat the command with this run's folder as output=.",
            file=sys.stderr,
        )
        sys.exit(130)


class AroundSweep(Callback):
    """Called by Hydra before the first job of a sweep, and after the last."""

    def on_multirun_start(self, config: DictConfig, **_: Any) -> None:
        _show_progress()
        if _is_slurm(config.hydra.launcher):
            _log.info(
                "The jobs go to Slurm's queue, and this command waits until all have ended.\n"
                f"`squeue --me` shows which wait and which run. Their logs are in "
                f"{Path(config.hydra.sweep.dir, '.submitit')}.\n"
                "Ctrl-C ends only the waiting; `scancel` ends the jobs."
            )

    def on_multirun_end(self, config: DictConfig, **_: Any) -> None:
        compare_jobs(Path(config.hydra.sweep.dir))


def _run_job(config: DictConfig) -> None:
    _show_progress()
    job = HydraConfig.get()
    is_sweep = job.mode == RunMode.MULTIRUN
    is_hydras = is_sweep or not config.output
    folder = Path(job.runtime.output_dir if is_hydras else config.output).expanduser().absolute()
    if is_sweep:
        _log.info("\nJob %s: %s", job.job.num, " ".join(job.overrides.task))
    _log.info("Results: %s", folder)
    try:
        _check_launcher(job.launcher, is_sweep)
        keep_compiled_code()
        if advice := unused_gpu_advice():
            _log.warning(advice)
        experiment = _experiment_of(config)
        experiment.run(_settings(experiment, config), folder)
    except (PolyjaxError, OSError) as error:
        if is_hydras and folder != Path.cwd() and not any(folder.iterdir()):
            folder.rmdir()  # Hydra made it before the input was checked
        if is_sweep:
            raise  # Hydra runs the other jobs first
        sys.exit(f"Error: {with_remedy(error)}")


def _is_slurm(launcher: Any) -> bool:
    return launcher["_target_"].endswith("SlurmLauncher")


def _check_launcher(launcher: Any, is_sweep: bool) -> None:
    if not _is_slurm(launcher):
        return
    if not is_sweep:
        raise PolyjaxError(
            "Without -m, Hydra ignores the launcher, and would run on this machine.",
            "Put -m first to send the job to Slurm.",
        )
    if "gpu" in (launcher.gres or "") or launcher.gpus_per_node or launcher.gpus_per_task:
        check_gpu()


def _settings(experiment: Experiment, config: DictConfig) -> Any:
    # Merging again refuses a mistyped key that a + let through.
    merged = OmegaConf.merge(
        _schema(experiment.settings), OmegaConf.to_container(config, resolve=True)
    )
    if not 0 <= config.seed < 2**31:
        raise PolyjaxError(f"seed is {config.seed}.", f"Give a whole number from 0 to {2**31 - 1}.")
    return OmegaConf.to_object(merged)


def _experiment_of(config: DictConfig) -> Experiment:
    """By schema and not by name, so that users' own experiment files can extend ours."""
    return next(
        each for each in EXPERIMENTS.values() if each.settings is OmegaConf.get_type(config)
    )


def _register(needs_folder: bool) -> None:
    store = ConfigStore.instance()
    for name, experiment in EXPERIMENTS.items():
        store.store(name, _schema(experiment.settings), group="schema")
    for method in (ROBUST, PAPER):
        store.store(method.name, asdict(method), group="method")
    resolver = partial(_given_or_new, needs_folder)
    OmegaConf.register_new_resolver("given_or_new", resolver, replace=True, use_cache=True)


def _given_or_new(needs_folder: bool, output: str | None, given: str | None, dated: str) -> str:
    """Runs that start within one second, as the jobs of an array do, get a folder each."""
    if output and given:
        return str(Path(given).expanduser())
    for number in count(1):
        try:
            (folder := Path(f"{dated}-{number}" if number > 1 else dated)).mkdir(parents=True)
            break
        except FileExistsError:
            if not folder.parent.is_dir():
                raise
        except OSError:
            if needs_folder:
                raise
            return tempfile.mkdtemp(prefix="polyjax-")
    return str(folder)


def _schema(settings: type) -> DictConfig:
    """Typed and writable: frozen dataclasses would otherwise refuse overrides."""

    def thaw(node: DictConfig) -> DictConfig:
        OmegaConf.set_readonly(node, False)
        for child in node.values():
            if isinstance(child, DictConfig):
                thaw(child)
        return node

    return thaw(OmegaConf.structured(settings))


def _show_progress() -> None:
    _log.setLevel(logging.INFO)
    _log.handlers = [logging.StreamHandler(sys.stdout)]
    _log.propagate = False
    logging.raiseExceptions = False  # the output may be a closed pipe, or a file on a full disk
    for name in ("absl", "asyncio"):  # Orbax logs the traceback of each error that it raises too
        logging.getLogger(name).setLevel(logging.CRITICAL)


def _explain_job(error: RuntimeError) -> str:
    """submitit quotes a job's whole log."""
    lines = [line for line in str(error).splitlines() if line.strip("- ")]
    return "\n".join(
        [
            *dict.fromkeys(line[:300] for line in lines[:1] + lines[-2:]),
            "The jobs' logs are in .submitit/ in the output folder. Repeat the command to resume.",
        ]
    )


def _explain(error: Exception, chosen: list[str]) -> str:
    """Hydra's complaint in a few lines, with the nearest valid key."""
    message = str(error)
    if isinstance(error, OverrideParseException):
        return (
            f"{error.override} cannot be read: {message.splitlines()[0]}\n"
            "Quote each name that has a comma, a bracket, = or an accent, and the whole setting "
            "too: \"data.path=['T=0.9.dump','b.dump']\""
        )
    if refused := re.search(r"raised while resolving interpolation: (\[Errno .*)", message):
        return with_remedy(OSError(f"No result folder can be made here: {refused[1]}"))
    if option := re.search(r"Could not find '(\w+)/(.*)'", message):
        names = EXPERIMENTS if option[1] == "experiment" else (ROBUST.name, PAPER.name)
        return f"There is no {option[1]} {option[2]!r}.\nChoose from: {', '.join(names)}."
    if listed := re.match(r"Ambiguous value for argument '(.*)'", message):
        return f"{listed[1]} has several values.\nPut -m first to run a job for each."
    unknown = re.search(r"Could not override '(.*?)'|not in .*\n\s*full_key: (\S+)", message)
    if unknown and chosen[-1] in EXPERIMENTS:
        key = unknown[1] or unknown[2]
        keys = {known.lower(): known for known in _defaults(EXPERIMENTS[chosen[-1]])}
        nearest = difflib.get_close_matches(key.lower(), keys, n=1)
        hint = f"Did you mean {keys[nearest[0]]}? " if nearest else ""
        return f"There is no setting {key!r}.\n{hint}Add --help to list them."
    lines = [*message.splitlines()[:2], *str(error.__cause__ or "").splitlines()[:1]]
    return "\n".join([*filter(None, lines), "Write settings as key=value; --help lists them."])


def _defaults(experiment: Experiment) -> dict[str, Any]:
    return flatten(asdict(experiment.settings()))


def _usage(chosen: list[str]) -> str:
    lines = ["Usage: polyjax [-m] experiment=NAME [key=value ...]", ""]
    for name, experiment in EXPERIMENTS.items():
        if name in chosen or not set(chosen) & set(EXPERIMENTS):
            lines += [
                f"{name}: {experiment.purpose}.",
                f"    polyjax experiment={name} {experiment.example}",
                "",
            ]
        if name in chosen:
            lines += ["Settings (null: chosen from the data, or not used):"]
            lines += [
                f"    {key}={'null' if value is None else value}"
                for key, value in _defaults(experiment).items()
            ]
            lines += [""]
    lines += [
        "Without data.path, an analysis runs on a sample. -m sweeps over values such as "
        "R_max=2.5,3.5.",
        "crystal_md_paper, copolymer_md_paper and sequences_paper are those at the papers' sizes.",
        "`polyjax experiment=NAME --help` lists the settings.",
    ]
    return "\n".join(lines)


if __name__ == "__main__":
    main()
