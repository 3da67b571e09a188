"""An endless stream: the cost of a row, the memory and the error of `Regressor` as the rows grow tenfold.

python bench/soak.py               # 10⁸ rows of the cross; a few minutes
python bench/soak.py 1000000 5     # fewer, of Friedman's five inputs
"""

import resource
import sys
import time

import streams
from contend import Regressor

BATCH = 20_000

rows = int(sys.argv[1]) if len(sys.argv) > 1 else 10**8
make = streams.friedman if sys.argv[2:] == ["5"] else streams.cross
model, test = Regressor(random_state=0), make(0)
seen, reported, seconds = 0, 0, 0.0
print("| Up to row | µs a row | Peak memory | Competitors | nMSE |\n|---|---|---|---|---|")
while seen < rows:
    batch = make(seen + 1, BATCH)
    start = time.process_time()
    model.partial_fit(batch.x, batch.y)
    seconds += time.process_time() - start
    seen += BATCH
    if seen >= min(10 * reported, rows):
        memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024  # Linux counts in KiB
        print(
            f"| {seen:,} | {1e6 * seconds / (seen - reported):.2f} | {memory:.0f} MiB |",
            f"{model._model.competitors} | {test.error(model.predict(test.test_x)):.5f} |",
            flush=True,
        )
        reported, seconds = seen, 0.0
