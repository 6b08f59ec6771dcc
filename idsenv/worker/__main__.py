"""A worker process: `python -m idsenv.worker HOME SLOT`. The app starts these by itself."""

import os
import sys
import traceback

from idsenv.errors import COULD_NOT_START, UserError


def main() -> int:
    try:
        from idsenv.worker.loop import serve  # here, so that a broken installation gets the right exit code too

        serve(sys.argv[1], int(sys.argv[2]))
    except UserError as error:
        print(error, file=sys.stderr, flush=True)
        return COULD_NOT_START
    except Exception:
        traceback.print_exc()
        return COULD_NOT_START
    return 0


if __name__ == "__main__":
    os._exit(main())  # at once: a stopped baseline's fit cannot be ended any other way
