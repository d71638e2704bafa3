"""Predicted against measured time, for searches that take more than a few seconds.

python -m benchmarks.exhaustive_prediction
"""

from functools import partial

from benchmarks.exhaustive_data import features, load_kernels, planted, public_table, search
from benchmarks.harness import print_header, print_row, timed
from sspc_spark.compute.threads import thread_count
from sspc_spark.options.density import DensityOptions
from sspc_spark.search.exhaustive.cost import predict_seconds

CASES = [
    ("wdbc", "normal", {"eps": 20, "tau": "7%"}),
    ("wdbc", "range", {"eps": 14, "tau": "22%"}),
    ("biodeg", "range", {"eps": 10, "tau": "57%"}),
    ("biodeg", "normal", {"eps": 16, "tau": "13%"}),
    ("pendigits", "normal", {"eps": 16, "tau": "3%"}),
    ("S5500", "none", {"eps": 28, "tau": 45}),
    ("N70", "none", {"eps": 30, "tau": 22, "redundancy": "off"}),
    ("D75", "none", {"eps": 55, "tau": 80, "metric": "chebyshev"}),
    ("D75", "none", {"eps": 18, "tau": 50}),
    ("planted", "none", {"eps": 2, "tau": "1%"}),
]


def main() -> None:
    load_kernels()
    print_header("set", "scale", "settings", "predicting s", "predicted s", "measured s", "ratio")
    close = 0
    for name, scale, settings in CASES:
        points = planted(150_000) if name == "planted" else features(public_table(name), scale)
        predict = partial(predict_seconds, points, DensityOptions(**settings), thread_count())
        effort, predicted = timed(predict)
        measured, _ = timed(partial(search, points, **settings))
        shown = ", ".join(f"{key} {value}" for key, value in settings.items())
        times = (f"{seconds:.1f}" for seconds in (effort, predicted, measured))
        print_row(name, scale, shown, *times, f"{predicted / measured:.2f}")
        close += 0.5 <= predicted / measured <= 2
    print(f"\nWithin a factor of 2: {close} of {len(CASES)}")


if __name__ == "__main__":
    main()
