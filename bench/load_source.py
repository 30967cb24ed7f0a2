"""Times `tenon.load_source`: a build, and then the first cached load of each of 21 new processes.

Run it with a Python that has the package.
"""

import os
import statistics
import subprocess
import sys
import tempfile

SOURCE = "#include <tenon/tenon.hpp>\nTENON_EXPORT(twice, [](int n) { return 2 * n; });"
PROGRAM = """
import sys, time, tenon
start = time.perf_counter()
tenon.load_source(sys.argv[1])
print(1e3 * (time.perf_counter() - start))
"""


def milliseconds(cache: str) -> float:
    variables = os.environ | {"XDG_CACHE_HOME": cache}
    return float(subprocess.check_output([sys.executable, "-c", PROGRAM, SOURCE], env=variables))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as cache:
        print(f"build: {milliseconds(cache):.0f} ms")
        median = statistics.median(milliseconds(cache) for _ in range(21))
        print(f"cached load, the first of its process: {median:.1f} ms")
