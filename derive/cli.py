"""The `derive` command."""

import argparse
import atexit
import contextlib
import errno
import gc
import io
import math
import os
import signal
import sys
import traceback
from collections.abc import Callable, Iterator, Sequence
from importlib import import_module
from typing import NoReturn

from derive.authoring.catalogue import built_in
from derive.authoring.project import find_project
from derive.codegen.backends import NAMES, target_named
from derive.core.errors import DerivationError
from derive.core.policy import Policy

_STATUS = "Exit status: 0 all holds, 1 a check failed, 2 bad usage or input."
_PROJECT = "Options may also stand in derive.toml, or under [tool.derive] in pyproject.toml."
_MOST_JOBS = 4  # by default; each may load PyTorch and JAX


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message} (see '{self.prog} --help')\n")


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *details: object, **more: object) -> None:
        from importlib import metadata  # only now, since it is slow to load

        try:
            print(f"roll-derive {metadata.version('roll-derive')}")
        except metadata.PackageNotFoundError:
            print("roll-derive (not installed)")
        parser.exit()


def _parser() -> argparse.ArgumentParser:
    what = f"a built-in derivation ({', '.join(built_in())}) or a FILE.py, which is run as Python"
    parser = _Parser(
        prog="derive",
        description="Derive a formula once; get its evidence, its LaTeX and its code.",
        epilog=_STATUS,
        allow_abbrev=False,
    )
    parser.add_argument("--version", action=_Version, nargs=0, help="print the version")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str) -> argparse.ArgumentParser:
        epilog = _STATUS if name == "compare" else f"{_PROJECT} {_STATUS}"
        return commands.add_parser(
            name, help=summary, description=summary, epilog=epilog, allow_abbrev=False
        )

    build = command("build", "verify, then write generated/ and tex/")
    check = command("check", "verify, and fail if generated/ or tex/ is out of date")
    for each in (build, check):
        each.add_argument(
            "what",
            nargs="*",
            metavar="WHAT",
            help=f"{what}; default: the project's derivations, or else all built-in ones",
        )
        each.add_argument("--out", metavar="DIR", help="the output folder; default: .")
        each.add_argument(
            "--target", action="append", choices=NAMES, help="may be repeated; default: numpy"
        )
        each.add_argument(
            "--only",
            action="append",
            metavar="NAME",
            help="just this export or equation, and what it rests on; may be repeated",
        )
        each.add_argument(
            "--jobs",
            type=_count,
            metavar="N",
            help=f"processes to verify in; default: one for each core, up to {_MOST_JOBS}",
        )
        each.add_argument(
            "--no-cache", action="store_true", help="verify everything afresh, as check always does"
        )

    show = command("show", "print the equations with their evidence")
    show.add_argument("what", metavar="WHAT", help=what)
    show.add_argument("name", nargs="?", metavar="NAME", help="one equation, with its steps")
    styles = show.add_mutually_exclusive_group()
    for style, what_for in (
        ("latex", "LaTeX"),
        ("markdown", "Markdown, for READMEs and notebooks"),
    ):
        styles.add_argument(
            f"--{style}", dest="style", action="store_const", const=style, help=f"print {what_for}"
        )

    audit = command("audit", "check the equations in LaTeX, Markdown, notebooks or Sphinx pages")
    audit.add_argument("files", nargs="*", metavar="FILE", help="default: the project's documents")
    audit.add_argument(
        "--against", metavar="WHAT", help=f"{what}; default: the document stands alone"
    )
    audit.add_argument(
        "--fail-on",
        choices=("unreadable", "disagrees"),
        default="unreadable",
        help="the mildest verdict that fails the run; default: unreadable",
    )
    audit.add_argument("--html", metavar="FILE", help="also write the report as one page")

    compare = command("compare", "check a hand-written function")
    compare.add_argument(
        "function",
        metavar="FILE.py:NAME|MODULE:NAME",
        help="a function, class or method, such as sklearn.metrics:log_loss",
    )
    compare.add_argument(
        "--with",
        dest="export",
        required=True,
        metavar="WHAT.EXPORT",
        help="such as gaussian_roll.roll_loss",
    )
    compare.add_argument("--framework", choices=NAMES, help="default: judged from the code")
    for flag, form, text in (
        ("--bind", "PARAMETER=INPUT", "the export's input that a parameter takes"),
        ("--set", "NAME=VALUE", "one value for a parameter, or for a scalar input"),
    ):
        compare.add_argument(
            flag, action="append", default=[], metavar=form, help=f"{text}; may be repeated"
        )

    for each in (build, check, show, audit):
        each.add_argument(
            "--notation", metavar="FILE", help="a TOML file of your symbols and labels"
        )
    for each in (build, check, audit):
        each.add_argument(
            "--quiet", action="store_true", help="print problems and the summary only"
        )
        each.add_argument(
            "--format",
            choices=("text", "github"),
            default="text",
            help="github adds annotations for a pull request; default: text",
        )
    for each in (check, audit, compare):
        each.add_argument("--json", action="store_true", help="print the report as JSON")
    for each in (build, check, compare):
        each.add_argument(
            "--strict", action=argparse.BooleanOptionalAction, help="fail on a warning"
        )
    for each in (build, check, show, audit, compare):
        each.add_argument(
            "--time-limit",
            type=_seconds,
            metavar="SECONDS",
            help="the processor time that each equation may take",
        )
    return parser


def _seconds(text: str) -> float:
    with contextlib.suppress(ValueError):
        if 0 < float(text) < math.inf:
            return float(text)
    raise argparse.ArgumentTypeError(f"expected a positive number of seconds, not '{text}'")


def _count(text: str) -> int:
    with contextlib.suppress(ValueError):
        if int(text) > 0:
            return int(text)
    raise argparse.ArgumentTypeError(f"expected a whole number from 1 up, not '{text}'")


def _run(options: argparse.Namespace, owns_process: bool) -> int:
    policy = Policy(bool(getattr(options, "strict", False)), options.time_limit)
    # Each command imports only what it needs, to start quickly.
    if options.command == "show":
        show = import_module("derive.commands.show")
        style = options.style or "text"
        return show.run(options.what, options.name, style, policy, options.notation, find_project())
    if options.command == "audit":
        return _audit(options, policy)
    if options.command == "compare":
        compare = import_module("derive.compare.command")
        return compare.run(
            options.function,
            options.export,
            options.framework,
            options.json,
            policy,
            options.bind,
            options.set,
        )
    return _build_or_check(options, owns_process)


def _audit(options: argparse.Namespace, policy: Policy) -> int:
    from derive.audit.command import run

    project = find_project()
    if not (files := options.files or project.document_files()):
        place = project.file or "derive.toml"
        raise DerivationError(f"audit needs a FILE, or a list of documents in {place}")
    return run(
        files,
        options.against,
        options.notation,
        options.json,
        policy,
        fail_on=options.fail_on,
        quiet=options.quiet,
        annotate=options.format == "github",
        project=project,
        html=options.html,
    )


def _build_or_check(options: argparse.Namespace, owns_process: bool) -> int:
    from derive.authoring.sources import Sources
    from derive.commands.cache import NO_CACHE, Cache
    from derive.commands.outputs import Options
    from derive.commands.pipeline import run
    from derive.commands.report import Report
    from derive.commands.workers import cores

    project, write = find_project(), options.command == "build"
    names = dict.fromkeys(options.target or project.targets or ["numpy"])
    strict = project.strict if options.strict is None else options.strict
    settings = Options(
        write,
        out=project.out if options.out is None else options.out,
        targets=[target_named(name).name for name in names],
        only=options.only or [],
        policy=Policy(strict, options.time_limit),
        jobs=options.jobs or (min(cores(), _MOST_JOBS) if owns_process else 1),
        cache=Cache.of_user() if write and not options.no_cache else NO_CACHE,
    )
    report = Report(getattr(options, "json", False), options.quiet, options.format == "github")
    return run(Sources(options.what, project, options.notation), settings, report)


def main(arguments: Sequence[str] | None = None) -> int:
    """With `arguments`, the process is the caller's: its signals and its faults are left to it."""
    # SymPy's caches hold many long-lived objects, which the collector would keep rescanning.
    gc.set_threshold(100_000, 50, 100)
    atexit.register(gc.freeze)
    if arguments is not None:
        return _guarded(_parser().parse_args(arguments), owns_process=False)
    options = _parser().parse_args()
    # An import may swallow KeyboardInterrupt, or turn it into another error.
    with _on_interrupt(_stop):
        import_module("derive.authoring.loading")
    try:
        return _guarded(options, owns_process=True)
    except Exception as error:
        if sys.flags.dev_mode:
            raise
        fault = " ".join("".join(traceback.format_exception_only(error)).split())
        _complain(f"internal error: {fault}. PYTHONDEVMODE=1 shows where, for a bug report")
        return 2
    finally:
        signal.signal(signal.SIGINT, signal.SIG_DFL)


def _guarded(options: argparse.Namespace, owns_process: bool) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        status = _run(options, owns_process)
        sys.stdout.flush()
        return status
    except DerivationError as error:
        if getattr(options, "format", None) == "github" and not getattr(options, "json", False):
            annotated = import_module("derive.commands.report").annotated
            print(annotated("error", str(error), error.where or "", None))
        _complain(str(error))
        return 2
    except KeyboardInterrupt:
        _complain("interrupted")
        return 130
    except OSError as error:
        if error.errno not in (errno.EPIPE, errno.ENOSPC, errno.EDQUOT) or error.filename:
            raise
        # Python would try the report's file once more as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if error.errno == errno.EPIPE:
            return 141
        _complain(f"cannot write the report to standard output: {error.strerror}")
        return 2


@contextlib.contextmanager
def _on_interrupt(handler: Callable[..., None]) -> Iterator[None]:
    before = signal.getsignal(signal.SIGINT)
    signal.signal(signal.SIGINT, before if before == signal.SIG_IGN else handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, before)


def _stop(*signal_and_frame: object) -> NoReturn:
    _complain("interrupted")
    os._exit(130)


def _complain(message: str) -> None:
    print(f"derive: {' '.join(message.splitlines())}", file=sys.stderr, flush=True)
