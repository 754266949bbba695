"""The command line. Results go to standard output; logs, progress and summaries go to standard error."""

import gc
import os
import signal
import sys

from cyclopts import App, CycloptsError, Parameter
from threadpoolctl import threadpool_limits

from streamer.errors import StreamerError, UnclearColumn, first_cause

_COMMANDS = {
    "replay": ("replay", "Play files of posts as a stream, and write a verdict for each"),
    "run": ("run", "Follow live sources until stopped"),
    "add": ("add", "Build a company's profile from its name and URL"),
    "review": ("review", "Ask about the posts whose labels would help most"),
    "label": ("label", "Teach labels from a file"),
    "explain": ("inspect", "Judge any text, and show the evidence"),
    "profile": ("inspect", "List a company's keywords by source"),
    "query": ("query", "Compile what was learned into a Boolean query"),
    "report": ("report", "Write a report on a company for a range of dates"),
    "export": ("report", "Write stored verdicts to a file"),
    "evaluate": ("evaluate", "Run the paper's experiments on a labelled file"),
    "check": ("run", "Try a config file's settings and credentials"),
    "backup": ("run", "Copy a state folder, even while it is in use"),
}
"""The module and summary of each. A module is imported only when it is called for, which keeps start-up short."""

app = App(
    "streamer",
    "Decides whether a post that says an ambiguous name is about the company, says why, and keeps learning.",
    default_parameter=Parameter(negative=()),
    result_action="return_value",
)
for _place, (_name, (_module, _summary)) in enumerate(_COMMANDS.items()):
    # A summary would also take the place of the command's own help.
    app.command(
        f"streamer.cli.{_module}:{_name}",
        name=_name,
        help=None if _name in sys.argv[1:2] else _summary,
        sort_key=_place,
    )


def main() -> int:
    """0 if all went well, 1 if some input was skipped, and 2 if the command could not do its job."""
    gc.set_threshold(50_000, 20, 50)  # messages are many, short-lived and free of cycles; it speeds imports too
    from streamer.cli.console import complain, set_up_logging

    # The matrices are small, and the cores are better spent on the encoder, whose threads wait for Python's lock.
    threadpool_limits(1)
    sys.setswitchinterval(0.001)
    set_up_logging()
    try:
        return int(app(exit_on_error=False, print_error=False) or 0)
    except BaseException as raised:
        match error := first_cause(raised):
            case UnclearColumn():
                complain(error.worded("pick one with --text-column NAME from"))
            case StreamerError():
                complain(str(error))
            case CycloptsError():
                complain(f"{' '.join(str(error).split())} See --help.")
            case BrokenPipeError():  # the reader, such as `head`, has what it wanted
                os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
                return 141  # as if by SIGPIPE
            case OSError():
                complain(f"{error.filename or 'cannot write the output'}: {error.strerror or error}")
            case KeyboardInterrupt():
                return 128 + signal.SIGINT
            case _:
                raise
        return 2
    finally:
        gc.freeze()  # or the interpreter's exit walks through every model once more
