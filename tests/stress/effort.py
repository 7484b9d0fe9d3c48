"""How long and with what seed the stress tests run. The defaults suit CI."""
import os

SCALE = int(os.environ.get("LTTNG_PERF_TEST_SCALE", "1"))
SEED = int(os.environ.get("LTTNG_PERF_TEST_SEED", "1"))
