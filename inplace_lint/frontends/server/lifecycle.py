"""What the protocol says of a server's start and end, and pygls leaves to the server."""

import os
import signal
import sys
import threading
import time
from typing import Any

from lsprotocol import types
from pygls.protocol import LanguageServerProtocol

from ..exit_statuses import INTERRUPTED

_SECONDS_BETWEEN_LOOKS = 1.0


class OrderlyProtocol(LanguageServerProtocol):
    """Before `initialize` and after `shutdown`, requests are refused and notifications dropped."""

    def handle_message(self, message: Any) -> None:
        method = getattr(message, "method", None)
        refusal = None if method in (None, types.EXIT) else self._refusal_of(message.method)
        if refusal is None:
            super().handle_message(message)
        elif hasattr(message, "id"):
            self._send_response(message.id, error=refusal)

    def _refusal_of(self, method: str) -> types.ResponseError | None:
        codes, is_initialized = types.ErrorCodes, self._workspace is not None
        if self._shutdown:
            return types.ResponseError(codes.InvalidRequest, "The server has shut down.")
        if method == types.INITIALIZE and is_initialized:
            return types.ResponseError(codes.InvalidRequest, "The server is initialized already.")
        if method != types.INITIALIZE and not is_initialized:
            return types.ResponseError(codes.ServerNotInitialized, "Send `initialize` first.")
        return None


# Both leave through `os._exit`: an ordinary exit would wait for the thread that reads the input.


def end_on_interrupt() -> None:
    def end(*_: object) -> None:
        os.write(sys.stderr.fileno(), b"inplace-lint: interrupted\n")
        os._exit(INTERRUPTED)

    signal.signal(signal.SIGINT, end)


def end_with_process(process_id: int | None) -> None:
    """Not on Windows, where signal 0 is Ctrl-C. There the end of the input has to do."""

    def watch(process_id: int) -> None:
        while _is_alive(process_id):
            time.sleep(_SECONDS_BETWEEN_LOOKS)
        os._exit(1)

    if process_id is not None and process_id > 0 and sys.platform != "win32":
        threading.Thread(target=watch, args=(process_id,), daemon=True).start()


def _is_alive(process_id: int) -> bool:
    try:
        os.kill(process_id, 0)
    except OSError as error:
        return not isinstance(error, ProcessLookupError)  # else it is another user's
    return True
