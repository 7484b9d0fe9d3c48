"""Usage: run.py integration|stress|vm|release|package [PART OF A TEST'S NAME]..."""
import sys

import harness

sys.exit(harness.main(sys.argv[1]))
