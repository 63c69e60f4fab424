"""How large a formula may be. Each limit is far above real use and checked before allocating."""

MAX_LENGTH = 200_000
MAX_NESTING = 50
MAX_TERMS = 10_000
MAX_TERM_VARIABLES = 30
# Terms formed while expanding, repeats included.
MAX_EXPANSION_STEPS = 1_000_000

MAX_DEGREE = 30
MAX_SPLINE_COLUMNS = 500
MAX_SEQUENCE_LENGTH = 10_000
MAX_LABEL_CHARACTERS = 200_000_000  # of all the levels that one paste or interaction makes

MAX_LEVELS = 2_000_000
MAX_DENSE_LEVELS = 1_000  # under any contrasts but the whole of treatment or sum coding
MAX_INTERACTION_COLUMNS = 20_000
# The widest factor block is exempt: the solver need not form its part of X'WX.
MAX_OTHER_COLUMNS = 10_000
MAX_CROSS_ENTRIES = 250_000_000  # but it does form that block's products with the other columns
MAX_PATH_COEFFICIENTS = 1_000_000  # a path keeps them all for every alpha
MAX_CODING_ENTRIES = 4_000_000
