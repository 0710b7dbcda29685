"""The program's entry. Most of a short command's time is start-up, which this trims."""

import gc
import os


def main() -> None:
    # Imports make many objects and no garbage.
    gc.set_threshold(200_000)
    # The search for plugins reads the metadata of every installed package.
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "1")
    try:
        from orchestrator import cli

        cli.main()
    except KeyboardInterrupt:  # before a command has begun
        raise SystemExit(130) from None
    finally:
        gc.freeze()  # spares the interpreter its last collection


if __name__ == "__main__":
    main()
