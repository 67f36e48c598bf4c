"""One module a command: its docstring is the help, with `add_arguments(parser)` and `run(args)`.

`--help` imports them all, so heavy imports belong inside `run`.
"""
