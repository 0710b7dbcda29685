"""Where the program starts, under each of its names."""

import gc

from orchestrator.quick_start import trim_interpreter


def main() -> None:
    trim_interpreter()
    try:
        from orchestrator import cli

        cli.main()
    except KeyboardInterrupt:  # before a command has begun
        raise SystemExit(130) from None
    finally:
        gc.freeze()  # spares the interpreter its last collection


if __name__ == "__main__":
    main()
