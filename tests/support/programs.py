"""Running a server's own programs, such as pg_dump."""

import subprocess


def run_program(server, program, *arguments, **options):
    command = [server.bin_dir / program, *arguments]
    result = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    assert (result.returncode, result.stderr) == (0, ""), result.stderr
    return result.stdout
