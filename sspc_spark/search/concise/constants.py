"""The constants that decide the concise search's answers, each with its reason.

Those marked "set by trial" were chosen on the public and generated tables that
docs/benchmarks/concise.md names.
"""

# The sample and the columns
SAMPLE_ROWS = 6_000  # every pair of them is compared, in about a tenth of a second
SAMPLE_CELLS = 30_000_000  # 240 MB
FEWEST_SAMPLE_ROWS = 1_000
FEWEST_ROWS = 8  # fewer give no evidence of anything
VIEW_COLUMNS = 1_000  # a view's covariance is inverted
MOST_CLUSTERS = 200  # of --clusters: 30 sampled rows for each
FEW_COLUMNS = 3  # in so few, density can be estimated and shapes followed
MANY_VALUES = 12  # a column with fewer is coarse: it has a valley at every value
CODES = 4  # numbers with so few values are usually codes for categories
COPY = 0.97  # the rank correlation of a near copy

# One population, or more
FALSE_ALARM = 0.005  # of each family of tests, after Bonferroni's correction
COPULA_SLACK = 0.02  # nats a row in a pair; a t copula with 4 degrees of freedom is within it
TILES_APART = 0.2  # of a column's variance: between the tiles' means, and within the tightest
CLEAR_VALLEY = 4.0  # standard errors; the best cut of one population of 150 rows reaches 3

# Few columns: tiles, and the valleys between them (set by trial)
TILE_PENALTY = 0.8  # of BIC's, which leaves too few tiles to follow a thin curve
TILE_RESOLUTION = 1.5  # of the communities that EM starts from: more than there are blobs
MOST_NOISE = 0.2  # of the rows, or the background takes a group's thinner half
CONTACT_NEIGHBOURS = 10
VALLEY_Z = 1.7  # standard errors that part two Gaussian blobs, which BIC has already told apart
SHAPELY = 0.25  # the negentropy from which a body is no blob at all
SHAPE_DOUBT = 1.5  # more standard errors for such a body
FREEDOM_DOUBT = 2.0  # and more where links cross freely
PERSISTENCE = 0.3  # nats from the lower peak down to the saddle (Chazal et al. 2013)
NECK = 0.3  # of the narrower body's width
CONVEX = 0.35  # the negentropy of a square
WHOLE_DEPTH, WHOLE_Z = 0.6, 2.0  # a valley between whole convex bodies
THREAD, THREAD_Z = 5, 5.0  # tiles so slender lie on a curve, where chance gaps are deep
ARM_LINKS = 3  # fewer are strays

# Many columns: the neighbour graph (set by trial)
NEIGHBOURS = 0.45  # times the square root of the rows
SPACING_NEIGHBOUR = 6  # a group needs more rows than this to stand apart
LIGHT_DITHER, LIGHT_DITHER_OF_CATEGORIES = 0.25, 0.5  # of the column's own deviation
TOLD_DITHER = 0.6  # more with --clusters, or the rows that share a rare value use a cluster up
DITHERINGS = 24
SALIENCY_POWER = 0.25  # mild: a column that no other explains keeps half its weight
ESCAPE_RATE = 0.035  # at 1,000 rows, a random walk stays in a group for about 30 steps
RATE_WINDOW = 0.9  # in log rate: gaps within a factor of 2.5 of it compete
BLANK_BLUR = 2.5  # a fifth of the cells blank makes the rates half as large again
DIFFUSION_TIME = 1.5  # in lifetimes of the first mode that is not slow
FAINT_LINKS = 0.03  # about the escape rate, so that they order groups but cut none
TOUCHING = 0.005  # of the smaller group's links
FLAT_DEPTH, FLAT_Z = 0.7, 1.0  # no valley: the floor is clearly above this share of the rim
SPLIT_LOSS = 0.12  # nats a row; cutting a Gaussian in half loses 0.19, and a plateau nothing

# Boxes
COVERAGE = 0.85  # of the members, in each interval
NOVELTY = 0.15  # of a box's cells that no other covers; one more column on six is 0.14
BOX_TRIES = 12  # seeds, and four more for each box found
SEED_PAIRS = 300  # the most dependent; each round takes those that are still so
MOST_BOXES = 100
UNEXPLAINED = 0.04  # of the dependence, which the boxes' cut tails account for
HEAVY_NOISE = 0.12  # of the rows: in few columns, more than the boxes' own tails
DECISIVE = 3.0  # nats a member, or odds of 20 to 1; vaguer groups are the graph's to find
BOXES_A_ROW = 1.5  # more overlap than this is a continuum described piece by piece
ORDINARY_COLUMNS = 0.1  # of a box's, on average, for the boxes to be subspace groups at all

# Rare groups
SCANNED_PAIRS = 200  # all pairs of 20 columns; 2 MB of counts from each task
BUMP_Z = 4.8  # about one false bump in a scan, which the later passes reject
MOST_BUMPS = 8
FETCHED_ROWS = 3_000  # of the worst explained, and of each bump
KNOT_SEED, KNOT_TRIES = 30, 6
KNOT_SPREADS = 0.5, 0.1  # of a column's own: two readings of which columns are the group's
KNOT_SIDE = 0.4  # rows beside it over rows inside; even density gives 0.5
RARE_IN_SAMPLE = 40  # a group with more sampled rows was the sample's to find

# The model
FACTORS = 16  # up to 17 columns, this is a full covariance
BLUR = 0.3  # of the pooled variance, added so that near-collinear columns do not decide alone
BACKGROUND_BREADTH = 1.3  # a Gaussian so much wider than the rows is nearly flat over them
TELLING = 0.1  # of the evidence in a group's best column, for another to be listed

# The promise
WATCHED_MEMBERS = 400  # of the smallest group: a share of them is known to within 2.5%
PURE_CORES = 0.93  # 90% is promised; cores become members, so few should be strangers
PROMISE_STEPS = (
    2e10  # multiplications, or a few seconds, for strangers near a group in many columns
)
