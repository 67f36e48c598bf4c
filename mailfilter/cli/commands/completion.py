"""Print the tab completion script for a shell.

To install it for all users:

mailfilter completion bash > /etc/bash_completion.d/mailfilter
"""

from argparse import ArgumentParser, Namespace, _SubParsersAction
from typing import Any

from mailfilter.cli.parser import build, command_names


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("shell", choices=("bash", "zsh"), help="the shell to print it for")


def run(args: Namespace) -> None:
    import shtab

    def mark_paths(parser: ArgumentParser) -> None:
        action: Any
        for action in parser._actions:
            if isinstance(action, _SubParsersAction):
                for command in action.choices.values():
                    mark_paths(command)
            elif action.metavar in ("FILE", "PATH", "INDEX", "DIR", "FILE|ID"):
                action.complete = shtab.DIRECTORY if action.metavar == "DIR" else shtab.FILE

    parser = build(command_names())
    mark_paths(parser)
    print(shtab.complete(parser, args.shell))
