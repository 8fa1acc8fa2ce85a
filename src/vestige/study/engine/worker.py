"""A local worker process: tasks come in on standard input, and artifacts go back on standard output."""

import os
import pickle
import sys
import threading
import traceback
from queue import SimpleQueue
from typing import Any, BinaryIO


def _listen(pipe: BinaryIO, messages: SimpleQueue[Any]) -> None:
    """The pipe closes however the driver ends, even by `kill -9`, and the worker then ends mid-task."""
    try:
        while True:
            messages.put(pickle.load(pipe))
    except (EOFError, pickle.UnpicklingError):
        os._exit(0)
    except Exception:
        traceback.print_exc()
        os._exit(1)


def main() -> None:
    # Take the pipes out of reach of whatever a user's method reads or prints.
    incoming, outgoing = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    from vestige.study.engine.jobs import perform

    messages: SimpleQueue[Any] = SimpleQueue()
    threading.Thread(target=_listen, args=(incoming, messages), daemon=True).start()
    context = messages.get()
    while True:
        task, inputs = messages.get()
        artifact = perform(task, inputs, context)
        sys.stdout.flush()
        pickle.dump(artifact, outgoing)
        outgoing.flush()


if __name__ == "__main__":
    main()
