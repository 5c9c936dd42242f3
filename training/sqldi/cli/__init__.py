"""The `sqldi` command.

Most of `api` loads numeric libraries. Each command imports such modules when it runs, so that
`sqldi --help` stays quick.
"""
