"""The command line's grammar and help."""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ..project.selection import parse_selectors
from ..project.settings import Overrides, environment_path
from ..project.torch_version import parse_version
from ..rules.catalogue import RULES
from ..version import VERSION

FORMATS = ("full", "concise", "json", "github", "gitlab", "sarif")


def parse_arguments(arguments: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="inplace-lint",
        description="Find PyTorch's 'modified by an inplace operation' error before the job runs.",
    )
    parser.add_argument("--version", action="version", version=f"inplace-lint {VERSION}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)

    def command(name: str, purpose: str) -> argparse.ArgumentParser:
        return commands.add_parser(name, help=purpose, description=purpose, allow_abbrev=False)

    check = command("check", "Check Python files and notebooks.")
    check.epilog = "Exit status: 0 for no findings, 1 for findings, 2 for wrong use."
    _add_file_options(check)
    _add_rule_options(check)
    add_project_options(check)
    _add_fix_options(check)
    _add_run_options(check)
    explain = command("explain", "Rank the lines that could have caused an error in a log.")
    explain.epilog = "Exit status: 0 with suspects, 1 with none, 2 for wrong use."
    _add_explain_options(explain)
    rule = command("rule", "Explain a rule, or list them all.")
    rule.add_argument("code", nargs="?", metavar="CODE", help="a code such as IPL102, or a name")
    server = command("server", "Run the language server on standard input and output.")
    # Some clients add this to whatever server they start.
    server.add_argument("--stdio", action="store_true", help=argparse.SUPPRESS)
    add_project_options(server)
    command("run", "Run a script, and name the line that overwrote a saved tensor.")
    if own := {"check": check, "explain": explain}.get("".join(arguments[:1])):
        # Only a parser without subcommands takes paths on both sides of an option.
        parse = own.parse_args if "--" in arguments else own.parse_intermixed_args
        return parse(arguments[1:], argparse.Namespace(command=arguments[0]))
    return parser.parse_args(arguments)


def _add_explain_options(explain: argparse.ArgumentParser) -> None:
    explain.add_argument(
        "log", metavar="LOG", help="a file that holds the error, or - for standard input"
    )
    explain.add_argument(
        "paths",
        nargs="*",
        default=[],
        metavar="PATH",
        help="the code that ran (default: the working directory)",
    )
    explain.add_argument(
        "--output-format", choices=("full", "concise", "json"), default="full", help="default: full"
    )
    add_project_options(explain)


def _add_file_options(check: argparse.ArgumentParser) -> None:
    check.add_argument(
        "paths",
        nargs="*",
        metavar="PATH",
        help="files and folders, or - for standard input (default: the working directory)",
    )
    files = check.add_argument_group("files")
    files.add_argument(
        "--exclude",
        action="extend",
        type=lambda patterns: patterns.split(","),
        metavar="PATTERN",
        help="files and folders to skip, as well as those in the settings",
    )
    files.add_argument(
        "--force-exclude",
        action="store_true",
        help="apply the exclusions to the paths named here too",
    )
    files.add_argument(
        "--stdin-filename",
        metavar="PATH",
        default="stdin",
        help="the file that standard input stands for",
    )


def _add_rule_options(check: argparse.ArgumentParser) -> None:
    rules = check.add_argument_group("rules")
    for flag, purpose in {
        "--select": "codes or prefixes to report (default: IPL; add IPL9 for the audit rules)",
        "--extend-select": "codes or prefixes to report as well as those in the settings",
        "--ignore": "codes or prefixes to leave out",
    }.items():
        rules.add_argument(flag, action="extend", type=_codes, metavar="CODES", help=purpose)
    rules.add_argument(
        "--conditional",
        action=argparse.BooleanOptionalAction,
        help="whether to report findings that rest on an assumption (default: yes)",
    )


def add_project_options(command: argparse.ArgumentParser) -> None:
    project = command.add_argument_group("project")
    project.add_argument(
        "--torch-version",
        type=_explained(parse_version),
        metavar="VERSION",
        help="the oldest torch that the code must run on (default: what the project declares)",
    )
    project.add_argument(
        "--python",
        type=_explained(environment_path),
        metavar="PATH",
        help="the project's environment, or its interpreter (default: the active one, or .venv)",
    )
    project.add_argument(
        "--site-packages",
        action=argparse.BooleanOptionalAction,
        help="whether to read the source of installed packages (default: yes)",
    )


def project_overrides(options: argparse.Namespace) -> Overrides:
    """What the options of `add_project_options` ask for."""
    return Overrides(
        torch_version=options.torch_version,
        python=options.python,
        site_packages=options.site_packages,
    )


def _add_fix_options(check: argparse.ArgumentParser) -> None:
    fixes = check.add_argument_group("fixes")
    for flag, purpose in {
        "--fix": "apply the safe fixes",
        "--unsafe-fixes": "with --fix or --diff, add the fixes that may change results",
        "--diff": "print what --fix or --add-noqa would change, and write nothing",
        "--add-noqa": "hide each finding with a `# noqa` comment",
    }.items():
        fixes.add_argument(flag, action="store_true", help=purpose)


def _add_run_options(check: argparse.ArgumentParser) -> None:
    output = check.add_argument_group("output")
    output.add_argument("--output-format", choices=FORMATS, default="full", help="default: full")
    output.add_argument(
        "--statistics",
        action="store_true",
        help="count the findings by rule, and list what was not followed",
    )
    output.add_argument("--exit-zero", action="store_true", help="exit with 0 despite findings")
    speed = check.add_argument_group("speed")
    speed.add_argument(
        "-j",
        "--jobs",
        type=_process_count,
        metavar="N",
        help="worker processes (default: up to one a core, by the amount of source)",
    )
    speed.add_argument("--no-cache", action="store_true", help="neither read nor write the cache")
    speed.add_argument(
        "--cache-dir",
        type=Path,
        metavar="PATH",
        help="default: .inplace_lint_cache at the project's root",
    )


def _explained(parse: Callable[[str], Any]) -> Callable[[str], Any]:
    """argparse would replace a ValueError's message with its own."""

    def convert(text: str) -> Any:
        try:
            return parse(text)
        except ValueError as error:
            raise argparse.ArgumentTypeError(str(error)) from None

    return convert


def _codes(text: str) -> Any:
    if not text.strip(", "):
        raise argparse.ArgumentTypeError("expected codes such as IPL102")
    return _explained(lambda codes: parse_selectors([codes], RULES))(text)


def _process_count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"expected a whole number from 1 up, not {text!r}")
    return int(text)
