"""The `whymake` program, and `python -m whymake`."""


def main() -> None:
    """Ctrl+C shows no traceback, even before the commands are loaded."""
    try:
        from whymake.cli import app

        app(prog_name="whymake")
    except KeyboardInterrupt:
        raise SystemExit(130) from None


if __name__ == "__main__":
    main()
