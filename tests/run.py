"""Usage: run.py integration|stress|vm [PART OF A TEST'S NAME]..."""
import sys

import harness

sys.exit(harness.main(sys.argv[1]))
