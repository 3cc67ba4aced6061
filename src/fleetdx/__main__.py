"""`python -m fleetdx` is the `fleetdx` command."""

from fleetdx.cli.main import main

if __name__ == "__main__":
    main()
