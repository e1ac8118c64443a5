"""An external program as an objective."""

import hashlib
import io
import os
import re
import shlex
import shutil
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from itertools import count
from pathlib import Path
from typing import IO, Any

from thalweg import Measurement
from thalweg.cli.config import Config
from thalweg.cli.programs.placeholders import SIDES, Placeholders
from thalweg.cli.programs.printed_curves import CurveFormat
from thalweg.cli.programs.processes import Children
from thalweg.cli.programs.readers import GoalNumbers, OutputReader
from thalweg.cli.programs.scores import Unreadable, cleaned
from thalweg.cli.programs.watching import Watcher
from thalweg.cli.terminal import printable
from thalweg.cli.text import listed
from thalweg.running.objective import RunningTrial

BUILT_IN = ("seed", "trial", "folder", "here")
STDOUT, STDERR = "stdout.txt", "stderr.txt"
QUOTED_BYTES, QUOTED_LINES = 2000, 12  # of stderr in a trial's record; its folder has it all
OPTION = re.compile(r"--?[^\W\d][\w.-]*")
UNBUFFERED = {"PYTHONUNBUFFERED": "1"}  # for a Python whose output goes through a pipe or srun
AS_IS: dict[str, Any] = {"encoding": "utf-8", "errors": "surrogateescape", "newline": ""}


class ProgramFailed(Exception):
    """Its first line is the reason. The command and the end of its stderr follow."""


class Lines:
    """Those of an open file, as often as they are needed, and never all in memory."""

    def __init__(self, file: IO[bytes]) -> None:
        self.file = file

    def __iter__(self) -> Iterator[str]:
        os.lseek(number := self.file.fileno(), 0, os.SEEK_SET)
        with open(number, encoding="utf-8", errors="replace", closefd=False) as lines:
            yield from map(cleaned, lines)


class Program:
    """Checks all that it can before the first trial. Trial n keeps its files in `trials`/n."""

    def __init__(self, config: Config, trials: Path, reader: OutputReader) -> None:
        if not config.command:
            raise ValueError("there is no program: put it after --, or set command in the file")
        self.config, self.trials, self.paired = config, trials.absolute(), config.engine is not None
        self.reader, self.children = reader, Children(config.timeout, config.grace)
        self.curve = None if config.steps is None else CurveFormat(config)
        self.templates = {name: _read_template(path) for name, path in config.templates.items()}
        own = [f"{side}.{name}" for side in SIDES for name in config.parameters]
        names = [*SIDES, "name", *own] if self.paired else list(config.parameters)
        self.placeholders = Placeholders([*names, *BUILT_IN])
        used = self._check_placeholders()
        built_in = set(used) - set(names)
        self.seeded = "seed" in built_in
        self.in_folder = bool(config.folders or config.templates or config.output)
        self.has_folder = self.in_folder or "folder" in built_in
        for name in (*config.templates, *([config.output] if config.output else [])):
            if Path(name).is_absolute() or ".." in Path(name).parts:
                raise ValueError(f"{name!r} must be a name within the trial's folder")
        self.executable = self._find(config.command[0])

    @property
    def identity(self) -> str:
        """All that says how a trial is measured, but for what the program's own files hold."""
        config = self.config
        parts = [shlex.join([*map("=".join, sorted(config.env.items())), *config.command])]
        for name, lines in sorted(self.templates.items()):
            text = "\n".join(line.rstrip("\r\n") for line in lines)
            digest = hashlib.sha256(text.encode(errors=AS_IS["errors"])).hexdigest()
            parts.append(f"template {name} #{digest[:12]}")
        reading = {"output": config.output, "pattern": config.pattern, "take": config.take}
        reading |= self.reader.identity
        if self.curve is not None and not config.pattern:
            reading["curve of"] = config.curved
        return "; ".join(parts + [f"{key} {value}" for key, value in reading.items() if value])

    def _check_placeholders(self) -> list[str]:
        config, placeholders = self.config, self.placeholders
        texts = [("the command", word) for word in config.command]
        texts += [(f"the variable {name}", text) for name, text in config.env.items()]
        for name, lines in self.templates.items():
            if not placeholders.used("".join(lines)) and "\0" in "".join(lines[:1]):
                raise ValueError(f"{config.templates[name]} must be saved as UTF-8, not UTF-16")
            texts += [(f"{config.templates[name]}, line {n}", t) for n, t in enumerate(lines, 1)]
        used = []
        for where, text in texts:
            placeholders.check(text, where)
            used += (found := placeholders.used(text))
            if self.paired and set(SIDES) <= set(found) and "name" not in found:
                raise ValueError(f"{where}: {{plus}} and {{minus}} need an argument or line each")
            if self.paired and "name" in found and not set(SIDES) & set(found):
                raise ValueError(f"{where}: {{name}} needs {{plus}} or {{minus}} beside it")
        wanted = list(config.parameters)
        if self.paired:
            wanted = [f"{side}.{name}" for side in SIDES if side not in used for name in wanted]
            self._check_sides([name for word in config.command for name in placeholders.used(word)])
        if missing := [name for name in wanted if name not in used]:
            example = "{plus} and {minus}" if self.paired else f"{{{missing[0]}}}"
            raise ValueError(
                f"the program never gets {listed(missing)}: put {example} in its arguments, in a"
                " variable (--env) or in a template"
            )
        return used

    def _check_sides(self, used: list[str]) -> None:
        sides = [side for name in used if (side := name.partition(".")[0]) in SIDES]
        if sides[:1] == ["minus"] and "plus" in sides:
            raise ValueError("put {plus} before {minus}: a match is scored for its first engine")

    def _find(self, name: str) -> str | None:
        """The program's full path, unless its name is filled in or it is one of the templates."""
        program = name.partition(" ")[0]
        if self.placeholders.used(program if len(self.config.command) == 1 else name):
            return None
        if os.path.normpath(name) in self.templates:
            return None
        local = self.config.here / Path(name).expanduser()
        path = self.config.env.get("PATH")
        if found := shutil.which(local if os.path.dirname(name) else name, path=path):
            return os.path.abspath(found)
        if local.is_file():
            advice = f"write ./{name}" if os.access(local, os.X_OK) else "it is not executable"
            raise ValueError(f"cannot run {name!r}: {advice}")
        advice = "; give its arguments apart, without quotes around them all" * (" " in name)
        raise ValueError(f"cannot find the program {name!r}{advice}")

    def rehearse(self, x: dict[str, Any]) -> None:
        """Raise now for a format that does not suit its value."""
        values = self._values([x] * (1 + self.paired), RunningTrial(0, 0))
        lines = (line for lines in self.templates.values() for line in lines)
        for text in (*self.config.command, *self.config.env.values(), *lines):
            self.placeholders.expand(text, values)

    def _values(self, points: Any, trial: RunningTrial) -> dict[str, Any]:
        folder = self.trials / str(trial.id)
        values = {"seed": trial.seed, "trial": trial.id, "folder": folder, "here": self.config.here}
        if not self.paired:
            return values | {n: p.resting for n, p in self.config.parameters.items()} | points[0]
        sides = dict(zip(SIDES, points, strict=True))
        return values | sides | {f"{s}.{n}": v for s, x in sides.items() for n, v in x.items()}

    def _command(self, inactive: set[str]) -> list[str]:
        """Without the options of inactive parameters. Other arguments must keep their places."""
        words: list[str] = []
        for word in self.config.command:
            option, _, value = word.partition("=")
            if self.placeholders.sole(word) in inactive and words and OPTION.fullmatch(words[-1]):
                words.pop()
            elif not (OPTION.fullmatch(option) and self.placeholders.sole(value) in inactive):
                words.append(word)
        return words

    def __call__(
        self, *points: Any, trial: RunningTrial, seed: int | None = None
    ) -> Measurement | None:
        config, values, expand = self.config, self._values(points, trial), self.placeholders.expand
        folder = self.trials / str(trial.id)
        inactive = set() if self.paired else config.parameters.keys() - points[0].keys()
        arguments = [word for text in self._command(inactive) for word in expand(text, values)]
        variables = {
            name: " ".join(expand(text, values))
            for name, text in config.env.items()
            if self.placeholders.sole(text) not in inactive
        }
        if self.has_folder:
            _make_fresh(folder)
        with self._stream(folder / STDOUT) as out, self._stream(folder / STDERR) as err:
            try:
                self._write_inputs(folder, values)
                words = [self.executable or arguments[0], *arguments[1:]]
                if (reason := self._run(words, variables, trial, out, err)) is None:
                    return self._result(folder, out, trial)
            except (Unreadable, OSError) as error:
                reason = str(error)
            if not self.has_folder and not trial.cancelled.is_set():
                _keep(folder, out, err)
            assigned = [f"{name}={shlex.quote(text)}" for name, text in variables.items()]
            raise self._failure(reason, [*assigned, shlex.join(arguments)], err, folder)

    def _run(
        self,
        words: list[str],
        variables: dict[str, str],
        trial: RunningTrial,
        out: IO[bytes],
        err: IO[bytes],
    ) -> str | None:
        """Why the trial failed, if it did."""
        config, folder = self.config, self.trials / str(trial.id)
        run = partial(self.children.run, words, cwd=folder if self.in_folder else config.here)
        if self.curve is None:
            env = os.environ | variables if variables else None
            return run(trial.on_cancel, env=env, stdout=out, stderr=err)
        watcher, env = Watcher(self.curve, trial), UNBUFFERED | os.environ | variables
        with watcher.watching(out, err, folder / config.output if config.output else None) as ends:
            reason = run(watcher.on_stop, env=env, stdout=ends[0], stderr=ends[1])
        return watcher.finish(reason)

    def _stream(self, path: Path) -> IO[bytes]:
        """A file, since a pipe could fill up, or be held open by a child of the program."""
        return path.open("w+b") if self.has_folder else tempfile.TemporaryFile()

    def _write_inputs(self, folder: Path, values: dict[str, Any]) -> None:
        for name, lines in self.templates.items():
            (path := folder / name).parent.mkdir(parents=True, exist_ok=True)
            with path.open("w", **AS_IS) as file:
                for line in lines:
                    copies = self.placeholders.expand(line, values)
                    file.write(("" if line.endswith(("\n", "\r")) else "\n").join(copies))
            if os.access(self.config.templates[name], os.X_OK):
                path.chmod(path.stat().st_mode | 0o100)

    def _result(self, folder: Path, out: IO[bytes], trial: RunningTrial) -> Measurement | None:
        read: Callable[[Lines, str], Measurement | None] = self.reader.read
        if self.curve is not None:
            if not isinstance(self.reader, GoalNumbers):
                return None
            read = partial(self.reader.beside_curve, trial.reporter)
        if (name := self.config.output) is None:
            return read(Lines(out), "standard output")
        if not (path := folder / name).is_file():
            elsewhere = f" {self.config.here / name} is not read: it may be from any run."
            advice = f" in its own folder.{elsewhere}" * (self.config.here / name).is_file()
            raise Unreadable(f"it did not write {name}{advice}")
        with path.open("rb") as file:
            return read(Lines(file), name)

    def _failure(self, reason: str, words: list[str], err: IO[bytes], folder: Path) -> Exception:
        err.seek(max(err.seek(0, io.SEEK_END) - QUOTED_BYTES, 0))
        ending = err.read().decode(errors="replace").splitlines()[-QUOTED_LINES:]
        lines = [reason, f"command: {' '.join(words)}", f"files: {folder}"]
        lines += ["stderr:", *(f"  {line}" for line in ending)] if ending else ["stderr: empty"]
        for word in self.config.command[1:] if self.in_folder else ():
            if os.path.isfile(self.config.here / word) and not os.path.exists(folder / word):
                lines.append(f"It ran in its own folder, so write {{here}}/{word} for {word}.")
        return ProgramFailed(printable("\n".join(lines)))


def _read_template(path: Path) -> list[str]:
    """Its lines, to be written back byte for byte."""
    with path.open(**AS_IS) as file:
        return file.readlines()


def _make_fresh(folder: Path) -> None:
    """An earlier attempt is moved aside: its output must be neither read nor lost."""
    if folder.exists():
        names = (folder.with_name(f"{folder.name}.earlier-{n}") for n in count(1))
        folder.rename(next(name for name in names if not name.exists()))
    folder.mkdir(parents=True)


def _keep(folder: Path, out: IO[bytes], err: IO[bytes]) -> None:
    _make_fresh(folder)
    for name, stream in ((STDOUT, out), (STDERR, err)):
        stream.seek(0)
        with (folder / name).open("wb") as file:
            shutil.copyfileobj(stream, file)
