"""The public functions, one for each command.

A task checks its options, opens its inputs inside `running`, and hands the work to `ldjax.genome`.
To add a command, write its function here, list it in `ldjax/__init__.pyi`, and call it from `ldjax.cli`.
"""
