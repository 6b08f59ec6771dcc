"""A worker process: `python -m idsenv.worker HOME SLOT`. The app starts these by itself.

Its standard input holds the user's methods, if the program that started it has any.
"""

import os
import pickle
import sys
import traceback

from idsenv.errors import COULD_NOT_START, UserError


def main() -> int:
    try:
        sent = sys.stdin.buffer.read()  # first, since the sender waits for this
        from idsenv.worker.loop import serve  # here, so that a broken installation gets the right exit code too

        serve(sys.argv[1], int(sys.argv[2]), pickle.loads(sent) if sent else [])
    except UserError as error:
        print(error, file=sys.stderr, flush=True)
        return COULD_NOT_START
    except Exception:
        traceback.print_exc()
        return COULD_NOT_START
    return 0


if __name__ == "__main__":
    os._exit(main())  # at once: a stopped baseline's fit cannot be ended any other way
