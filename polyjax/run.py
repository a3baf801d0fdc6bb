"""The command line: Hydra composes the settings, and an experiment runs on them."""

import atexit
import gc
import logging
import math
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
import yaml
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Glob
from hydra.errors import HydraException, OverrideParseException
from hydra.experimental.callback import Callback
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from polyjax import samples
from polyjax.cli import EXPERIMENTS
from polyjax.cli.arguments import quote_paths
from polyjax.defaults import CONFIGS, defaults_of_all_choices, explained
from polyjax.errors import PolyjaxError, with_remedy
from polyjax.keys import flatten, merge, unknown_key
from polyjax.runtime.gpu_sharing import offer_gpus, take_gpus
from polyjax.runtime.interrupts import interruptible

_ASK_FOR_HELP = "Add --help to list the settings."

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
    _register(needs_folder=chosen[-1] != "inspect")
    # Searching the libraries' long-lived objects for garbage took a sixth of a short run.
    gc.set_threshold(*gc.get_threshold()[:2], 1000)
    atexit.register(gc.freeze)
    try:
        with interruptible():
            hydra.main(str(CONFIGS), "config", version_base="1.3")(_run_job)()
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
        if _is_local(config.hydra.launcher):
            offer_gpus(_count_jobs(config.hydra))
        if _is_slurm(config.hydra.launcher):
            _log.info(
                "The jobs go to Slurm's queue, and this command waits until all have ended.\n"
                f"`squeue --me` shows which wait and which run. Their logs are in "
                f"{Path(config.hydra.sweep.dir, '.submitit')}.\n"
                "Ctrl-C ends only the waiting; `scancel` ends the jobs."
            )

    def on_multirun_end(self, config: DictConfig, **_: Any) -> None:
        from polyjax.cli.sweep import compare_jobs

        compare_jobs(Path(config.hydra.sweep.dir))


def _run_job(config: DictConfig) -> None:
    from polyjax.device import keep_compiled_code, unused_gpu_advice  # `--help` needs no JAX

    _show_progress()
    job = HydraConfig.get()
    is_sweep = job.mode == RunMode.MULTIRUN
    if is_sweep and _is_local(job.launcher):
        take_gpus(job.job.num, job.launcher.gpus_per_node or 1)
    is_hydras = is_sweep or not config.output
    folder = (
        Path(job.runtime.output_dir if is_hydras else str(config.output)).expanduser().absolute()
    )
    if is_sweep:
        gc.collect()  # the figures of the job before
        _log.info("\nJob %s: %s", job.job.num, " ".join(job.overrides.task))
    _log.info("Results: %s", folder)
    try:
        _check_launcher(job.launcher, is_sweep)
        keep_compiled_code()
        if advice := unused_gpu_advice():
            _log.warning(advice)
        EXPERIMENTS[config.task].run(_settings(config, _given_keys(job)), folder)
    except (PolyjaxError, OSError) as error:
        if is_hydras and folder != Path.cwd() and not any(folder.iterdir()):
            folder.rmdir()  # Hydra made it before the input was checked
        if is_sweep:
            raise  # Hydra runs the other jobs first
        sys.exit(f"Error: {with_remedy(error)}")


def _is_slurm(launcher: Any) -> bool:
    return launcher["_target_"].endswith("SlurmLauncher")


def _is_local(launcher: Any) -> bool:
    return launcher["_target_"].endswith("LocalLauncher")


def _count_jobs(hydra_config: DictConfig) -> int:
    """Hydra tells no callback how many there will be."""
    in_files = [
        f"{key}={value}" for key, value in (hydra_config.sweeper.get("params") or {}).items()
    ]
    overrides = OverridesParser.create().parse_overrides([*in_files, *hydra_config.overrides.task])
    sizes = {
        each.key_or_group: len([*each.sweep_iterator()]) if each.is_discrete_sweep() else 1
        for each in overrides
        if not isinstance(each.value(), Glob)
    }
    return math.prod(sizes.values())


def _check_launcher(launcher: Any, is_sweep: bool) -> None:
    if not _is_slurm(launcher):
        return
    if not is_sweep:
        raise PolyjaxError(
            "Without -m, Hydra ignores the launcher, and would run on this machine.",
            "Put -m first to send the job to Slurm.",
        )
    if "gpu" in (launcher.gres or "") or launcher.gpus_per_node or launcher.gpus_per_task:
        from polyjax.device import check_gpu

        check_gpu()


def _given_keys(job: Any) -> set[str]:
    """Those of the command line, and of any experiment file that extends one of ours."""
    folders = [Path(each.path) for each in job.runtime.config_sources if each.schema == "file"]

    def keys_in(name: str) -> set[str]:
        paths = [folder / "experiment" / f"{Path(name).name}.yaml" for folder in folders]
        if Path(name).name in EXPERIMENTS or not (
            found := [each for each in paths if each.is_file()]
        ):
            return set()
        own = yaml.safe_load(found[0].read_bytes())
        bases = [each for each in own.get("defaults", []) if isinstance(each, str)]
        choices = [
            key for each in own.get("defaults", []) if isinstance(each, dict) for key in each
        ]
        groups = {re.split("[ /]", key)[-1] for key in choices}  # as in `override /integrator`
        return groups.union(flatten(own), *map(keys_in, bases))

    typed = {each.lstrip("+").partition("=")[0] for each in job.overrides.task}
    return typed | keys_in(job.runtime.choices.experiment)


def _settings(config: DictConfig, given: set[str]) -> Any:
    """Typed, and with None for what the user has left to the data, a model or a start."""
    values = flatten(dict(OmegaConf.to_container(config, resolve=True)))  # type: ignore[arg-type]
    task = values.pop("task")
    unset = EXPERIMENTS[task].settings()
    shipped = flatten(defaults_of_all_choices(f"experiment/{task}"))
    for key, default in flatten(asdict(unset)).items():
        if default is None and key not in given and values.get(key) == shipped.get(key):
            values.pop(key, None)
    return merge(unset, values, _ASK_FOR_HELP)


def _register(needs_folder: bool) -> None:
    paths = {
        "pva": str(samples.PVA_TRAJECTORY),
        "copolymer": list(map(str, samples.COPOLYMER_RUNS)),
    }
    OmegaConf.register_new_resolver("sample", lambda name: paths[name], replace=True)
    resolver = partial(_given_or_new, needs_folder)
    OmegaConf.register_new_resolver("given_or_new", resolver, replace=True, use_cache=True)


def _given_or_new(needs_folder: bool, output: object, given: object, dated: str) -> str:
    """Runs that start within one second, as the jobs of an array do, get a folder each."""
    if output and given:
        return str(Path(str(given)).expanduser())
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
        names = sorted(path.stem for path in (CONFIGS / option[1]).glob("*.yaml"))
        names = list(EXPERIMENTS) if option[1] == "experiment" else names
        return f"There is no {option[1]} {option[2]!r}.\nChoose from: {', '.join(names)}."
    if listed := re.match(r"Ambiguous value for argument '(.*)'", message):
        return f"{listed[1]} has several values.\nPut -m first to run a job for each."
    unknown = re.search(r"Could not override '(.*?)'", message)
    if unknown and chosen[-1] in EXPERIMENTS:
        key = unknown[1]
        known = flatten(asdict(EXPERIMENTS[chosen[-1]].settings()))
        if key in known:
            return f"{key} is not in the files that you chose.\nGive it as +{key}=VALUE."
        return f"{unknown_key(key, known)}\n{_ASK_FOR_HELP}"
    lines = [*message.splitlines()[:2], *str(error.__cause__ or "").splitlines()[:1]]
    return "\n".join([*filter(None, lines), "Write settings as key=value; --help lists them."])


def _usage(chosen: list[str]) -> str:
    """An experiment's file in `configs/` is its own manual."""
    lines = ["Usage: polyjax [-m] experiment=NAME [key=value ...]", ""]
    for name, experiment in EXPERIMENTS.items():
        purpose = (
            (CONFIGS / f"experiment/{name}.yaml").read_text().splitlines()[1].removeprefix("# ")
        )
        if name in chosen or not set(chosen) & set(EXPERIMENTS):
            lines += [
                f"{name}: {purpose}",
                f"    polyjax experiment={name} {experiment.example}",
                "",
            ]
        if name in chosen:
            lines += [
                "Settings, with their defaults:",
                *(f"    {line}" for line in explained(f"experiment/{name}")),
                "",
            ]
    lines += [
        "Without data.path, an analysis runs on a sample. -m sweeps over values such as "
        "R_max=2.5,3.5.",
        "crystal_md_paper, copolymer_md_paper and sequences_paper are those at the papers' sizes.",
        "`polyjax experiment=NAME --help` lists the settings.",
    ]
    return "\n".join(lines)


if __name__ == "__main__":
    main()
