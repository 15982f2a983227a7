"""Every limit on how far the analysis goes. `syntax/limits.py` has those on its input."""

# Running one entry point.
STEPS = 150_000  # then it ends, and the hazards found so far are reported
STEPS_IN_IMPORTS = 3_000  # of a module run alone; then code in other files is unknown
STEPS_TO_BUILD = 25_000  # for one object, so that some are left for training it
IDLE_STEPS = 3_000  # in an imported function that has never touched a graph
STEPS_FOR_ONE_MODEL = 4_000  # of a script's list of models; then only the last follows
CALL_DEPTH = 48
FILES_DEEP = 16  # of the project's, whose functions are running at once
RECURSION = 3
NESTED_LEVELS = 10  # of a module that builds itself with a count that changes
MODULE_DEPTH = 40
HOLDERS_VISITED = 20_000  # then every tensor counts as shared
HAZARDS = 400
NODES_WALKED_AGAIN = 200  # of a retained graph; in a larger one, a backward skips what is intact
BASE_CLASSES = 20  # in a chain; those above are unknown

# Loops.
SHORT_RANGE = 4  # a longer range runs as its first pass and its last
PASSES = 64  # over a list that is known in full
MIDDLE_PASSES = 4  # of a model's loop, that a test such as `i == 11` singles out
DISTINCT_LAYERS = 8  # built one by one, where the loop treats some differently
LOOP_DEPTH = 7  # deeper loops run once, or the cost would double with each

# Values.
OPTIONS = 8  # that one value may be; the rest become one unknown
ITEMS = 400  # in a list; more are kept as samples
TEXT_LENGTH = 1_000
REPEATS = 32  # items that `list * n` makes
OPERAND_OPTIONS = 6  # between the two sides of an operator
CUTS = 4  # of the graph, that one value remembers
OP_SWITCHES = 3  # arguments of one op that are tried each way
SHARED_SOURCES = 6  # casts and reshapes in a row through which a tensor may be a view
SORTED_ITEMS = 64
PICKED_ITEMS = 4  # that `random.choice` may give
CHOICES = 8  # of a command-line option, that are tried
EQUALITIES = 40  # constants that one value is known to differ from
RELATED_COMPARISONS = 4  # earlier ones that a new one must agree with

# Guards.
CONJUNCTION_NODES = 60  # made for one conjunction
ATOMS = 18
ATOMS_IN_TEST = 8
VERDICT_NODES = 3_000  # made to decide one hazard
TOTAL_VERDICT_NODES = 60_000
WITNESS_STEPS = 25_000  # to find one way through the stand-ins of one hazard
TOTAL_WITNESS_STEPS = 40_000
CONDITION_NODES = 5_000  # made to shorten one finding's condition
WAYS_TO_FAIL = 6  # that one condition lists
ASSUMPTION_ROUNDS = 2
ASSUMPTIONS = 40  # that bear on one hazard

# The callers of code that fails when it is run alone.
CALLERS_FOUND = 150  # definitions that lead to it; then the rest have callers that are unknown
STEPS_IN_CALLERS = 600_000  # for those of one file
STEPS_A_CALLER = 500  # what finding one is charged, and starting to run it
CALLERS_SAMPLED = 2  # programs that are run briefly, for code that is safe alone
STEPS_IN_SAMPLED_CALLER = 15_000

# Config files.
CONFIG_BYTES = 200_000  # a larger file is data, and is not read
CONFIG_VALUES = 20_000  # counting each alias as all that it stands for
CONFIG_DEPTH = 40
CONFIG_INCLUDES = 60  # files that one config is composed of
CONFIG_FOLDERS = 500  # searched for a project's configs
CONFIG_FOLDER_SIZE = 1_000  # a folder with more entries holds data
CONFIGS_COMPARED = 100  # to pick those that differ most
CONFIGS_RUN = 6  # from one entry point
STEPS_IN_CONFIGS = 300_000  # for all those runs

# Installed packages.
PACKAGE_ROUNDS = 3  # in which an entry point is run again, with more packages in view
STEPS_IN_PACKAGES = 100_000  # more, for a run with them in view; then their code is unknown
STEPS_TO_BUILD_IN_PACKAGES = 60_000
IDLE_STEPS_FOR_ONE_TEST = 30  # their functions idle only for each test that cannot be answered
PACKAGE_FILES_SEARCHED = 1_500  # in a larger package, a registry's entries are unknown
PATTERN_REPEATS = 4  # in a regular expression that is matched, which bounds its backtracking
PATTERN_SUBJECT = 100  # characters that it is matched with

# Fixes.
PROOF_DEPTH = 5  # calls that are read to prove a fix safe
PROOF_OPERATIONS = 100  # on one tensor; with more, it is not proven private
CLONED_SAVES = 8  # with more, a fix leaves the saves that an earlier write spoils to that write's
FIX_TRIALS = 40  # runs spent on what one batch of fixes uncovers

# Imports.
IMPORT_HOPS = 6  # from a name to its definition
STAR_IMPORT_DEPTH = 6
STAR_IMPORTS = 60  # in one module; one with more is not searched
MODULES_SEARCHED_FOR_REGISTRY = 60  # of those that a script imports, for what a key stands for
FILES_SEARCHED_FOR_USERS = 20_000  # in a larger project, a definition's callers are unknown
DEFINITIONS_SEARCHED = 3_000  # for a backward; then an entry point is run to find out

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
