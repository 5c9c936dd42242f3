"""Makes `python -m sqldi` the same as `sqldi`."""

from sqldi.cli.main import main

if __name__ == "__main__":
    main()
