"""What the library has to say while it works. The command line prints all of it."""

import logging

logger = logging.getLogger("manyclass")
