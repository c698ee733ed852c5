"""One check at a time in a process.

mpmath's and Arb's precision, the warning filters and the clock of a deadline belong to the whole
process, so two checks in threads would spoil each other. Python would not run them at once anyway.
"""

import threading

ENGINE = threading.RLock()
