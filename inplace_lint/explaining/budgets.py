# Explaining an error.
LOG_CONTEXT = 200_000  # characters on each side of the message, which hold its tracebacks
LOG_MENTIONS = 200  # of an error's words, from the log's end
SECONDS_TO_EXPLAIN = 6  # of CPU time; files that are not analysed by then are judged by their text
FILES_EXPLAINED = 12  # that are analysed
LEADS = 150  # followed back from one value
BINDINGS = 12  # that one variable may have where it is read
GUESSES = 4  # on the way to one origin
NAMESAKES = 6  # definitions or callers that one name may stand for
HELPER_DEPTH = 3  # calls between a training loop and its backward or step
SUSPECTS = 5
SUSPECT_MARGIN = 9  # by which one's clues may weigh less than the best one's
